// The device, its context, and the simulator's bookkeeping.

#include <cstdio>
#include <map>
#include <unistd.h>

#include "simulator.h"

namespace {

std::mutex &simulator = *new std::mutex;
std::map<std::string, size_t> &counters = *new std::map<std::string, size_t>;
const char *current_call = "";
const CUcontext PRIMARY = reinterpret_cast<CUcontext>(&simulator);
thread_local CUcontext current_context;

} // namespace

void sim::fail(const std::string &cause) {
    fprintf(stderr, "simulated CUDA driver: %s (in or after %s)\n", cause.c_str(), current_call);
    _exit(97);
}

size_t sim::setting(const char *variable, size_t otherwise) {
    const char *value = getenv(variable);
    return value ? std::stoull(value) : otherwise;
}

bool sim::has_fault(const std::string &name) {
    const char *fault = getenv("CODI_SIM_FAULT");
    return fault && fault == name;
}

void sim::count(const char *counter, size_t amount) { counters[counter] += amount; }

void sim::write_counters() {
    if (FILE *log = getenv("CODI_SIM_LOG") ? fopen(getenv("CODI_SIM_LOG"), "a") : nullptr) {
        char before = '{';
        for (const auto &[name, value] : counters) {
            fprintf(log, "%c\"%s\":%zu", before, name.c_str(), value);
            before = ',';
        }
        fputs("}\n", log);
        fclose(log);
    }
    counters.clear();
}

sim::Entry::Entry(const char *name, bool needs_context) : lock(simulator) {
    current_call = name;
    count("calls");
    count(name);
    if (needs_context && !current_context) fail("the thread has no current context");
}

CUresult cuInit(unsigned) {
    ENTRY_WITHOUT_CONTEXT;
    return sim::has_fault("no-device") ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    ENTRY_WITHOUT_CONTEXT;
    *device = ordinal;
    return ordinal == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice) {
    ENTRY_WITHOUT_CONTEXT;
    const int capability = sim::setting("CODI_SIM_CAPABILITY", 90);
    const std::map<int, int> known = {
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, capability / 10},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, capability % 10},
        {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, !sim::has_fault("no-memory-pools")},
    };
    if (!known.contains(attribute)) sim::fail("this attribute is not simulated");
    *value = known.at(attribute);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice) {
    ENTRY_WITHOUT_CONTEXT;
    *context = PRIMARY;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice) {
    ENTRY_WITHOUT_CONTEXT;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
    ENTRY_WITHOUT_CONTEXT;
    *context = current_context;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
    ENTRY_WITHOUT_CONTEXT;
    current_context = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
    ENTRY;
    sim::forbid_in_capture(nullptr);
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult, const char **name) {
    *name = "a simulated error";
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **text) { return cuGetErrorName(error, text); }

// Tracking tensors with events would multiply a count's calls.
NOT_SIMULATED(cuCtxDestroy_v2)
NOT_SIMULATED(cuEventCreate)
NOT_SIMULATED(cuEventDestroy_v2)
NOT_SIMULATED(cuEventRecord)
NOT_SIMULATED(cuMemcpyPeerAsync)
NOT_SIMULATED(cuModuleLoad)
NOT_SIMULATED(cuStreamWaitEvent)
