// Streams, which run their work at once, and graphs, which keep it for later.

#include <map>
#include <thread>
#include <utility>

#include "simulator.h"

struct CUstream_st {};
struct CUgraph_st : sim::Graph {};
struct CUgraphExec_st : sim::Graph {};

namespace {

struct Stream {
    CUgraph capture = nullptr;
    std::thread::id capturer;
};

std::map<CUstream, Stream> &streams = *new std::map<CUstream, Stream>;
int graphs;

Stream &find(CUstream stream) {
    if (!streams.contains(stream)) sim::fail("the stream was not created, or is the default one");
    return streams[stream];
}

__attribute__((destructor)) void check_for_leaks() {
    if (graphs) sim::fail("a leak of a graph");
}

} // namespace

sim::Graph *sim::capture_of(CUstream handle) {
    const Stream &stream = find(handle);
    if (stream.capture && stream.capturer != std::this_thread::get_id()) {
        fail("a capture forbids another thread to use its stream");
    }
    return stream.capture;
}

void sim::forbid_in_capture(CUstream handle) {
    for (const auto &[other, stream] : streams) {
        if (stream.capture && (!handle || handle == other)) fail("a capture forbids this call");
    }
}

CUresult sim::submit(CUstream stream, std::function<void()> work) {
    if (Graph *graph = capture_of(stream)) {
        static bool is_pending = has_fault("invalid-capture");
        graph->is_invalidated |= graph->nodes.size() > 20 && std::exchange(is_pending, false);
        if (graph->is_invalidated) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
        graph->nodes.push_back(std::move(work));
    } else {
        work();
    }
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned) {
    ENTRY;
    streams[ *stream = new CUstream_st];
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
    ENTRY;
    sim::forbid_in_capture(stream);
    streams.erase(stream);
    delete stream;
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
    ENTRY;
    sim::forbid_in_capture(stream);
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
    ENTRY;
    *status =
        find(stream).capture ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) {
    {
        ENTRY;
        sim::forbid_in_capture(stream);
        find(stream) = {new CUgraph_st, std::this_thread::get_id()};
        graphs++;
    }
    // Gives other threads the time to make their mistakes.
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
    ENTRY;
    if (!sim::capture_of(stream)) sim::fail("the stream is not capturing");
    *graph = find(stream).capture;
    find(stream).capture = nullptr;
    if ((*graph)->is_invalidated) {
        delete std::exchange(*graph, nullptr);
        graphs--;
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    }
    if ((*graph)->live_bytes) sim::fail("a leak of memory that a graph allocates");
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *exec, CUgraph graph, unsigned long long) {
    ENTRY;
    *exec = new CUgraphExec_st{*graph};
    graphs++;
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec exec, CUstream stream) {
    ENTRY;
    sim::forbid_in_capture(stream);
    if (exec->peak_bytes > sim::free_bytes()) return CUDA_ERROR_OUT_OF_MEMORY;
    for (const auto &node : exec->nodes) node();
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
    ENTRY;
    delete graph;
    graphs--;
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec exec) {
    ENTRY;
    delete exec;
    graphs--;
    return CUDA_SUCCESS;
}
