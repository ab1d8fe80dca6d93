// Device memory. Each allocation ends at a guard page, and its addresses are never used again.

#include <algorithm>
#include <cstring>
#include <map>
#include <sys/mman.h>
#include <unistd.h>

#include "simulator.h"

namespace {

// As a float, NaN.
constexpr char POISON = '\xff';
constexpr int RESERVED = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
const size_t PAGE = sysconf(_SC_PAGESIZE);

struct Allocation {
    char *pages;
    size_t page_bytes, bytes;

    explicit Allocation(size_t bytes) : page_bytes((bytes + PAGE - 1) / PAGE * PAGE), bytes(bytes) {
        void *guarded = mmap(nullptr, page_bytes + 2 * PAGE, PROT_NONE, RESERVED, -1, 0);
        if (guarded == MAP_FAILED) sim::fail("the host has no address space left");
        pages = static_cast<char *>(guarded) + PAGE;
    }

    char *start() const { return pages + page_bytes - bytes; }
};

using Allocations = std::map<const char *, Allocation>;
Allocations &live = *new Allocations, &captured = *new Allocations;
size_t live_bytes, allocations;

void commit(const Allocation &memory) {
    mmap(memory.pages, memory.page_bytes, PROT_READ | PROT_WRITE,
         RESERVED | MAP_FIXED | MAP_POPULATE, -1, 0);
    memset(memory.pages, POISON, memory.page_bytes);
    live.emplace(memory.start(), memory);
    live_bytes += memory.bytes;
}

void release(const char *start) {
    const auto entry = live.extract(start);
    if (!entry) sim::fail("a free of what is not allocated");
    const Allocation &memory = entry.mapped();
    if (std::any_of(memory.pages, memory.start(), [](char byte) { return byte != POISON; })) {
        sim::fail("a write outside an allocation, before its start");
    }
    mmap(memory.pages, memory.page_bytes, PROT_NONE, RESERVED | MAP_FIXED, -1, 0);
    live_bytes -= memory.bytes;
}

CUresult allocate(CUdeviceptr *address, size_t bytes, sim::Graph *graph) {
    sim::count("allocations");
    const bool is_chosen = ++allocations == sim::setting("CODI_SIM_FAIL_ALLOCATION", 0);
    if (is_chosen || bytes > sim::free_bytes()) return CUDA_ERROR_OUT_OF_MEMORY;
    const Allocation memory(bytes);
    *address = reinterpret_cast<CUdeviceptr>(memory.start());
    if (graph) {
        captured.emplace(memory.start(), memory);
        graph->peak_bytes = std::max(graph->peak_bytes, graph->live_bytes += bytes);
        graph->nodes.push_back([memory] { commit(memory); });
    } else {
        commit(memory);
    }
    return CUDA_SUCCESS;
}

char *checked(CUdeviceptr address, size_t bytes) {
    sim::check_access(reinterpret_cast<char *>(address), bytes);
    return reinterpret_cast<char *>(address);
}

__attribute__((destructor)) void check_for_leaks() {
    if (!live.empty()) sim::fail("a leak of " + std::to_string(live_bytes) + " bytes");
}

} // namespace

void sim::check_access(const void *address, size_t bytes) {
    const char *start = static_cast<const char *>(address);
    auto entry = live.upper_bound(start);
    if (entry == live.begin() || (--entry, start + bytes > entry->first + entry->second.bytes)) {
        fail("an access outside an allocation");
    }
}

size_t sim::free_bytes() { return setting("CODI_SIM_MEMORY", SIZE_MAX) - live_bytes; }

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice) {
    ENTRY_WITHOUT_CONTEXT;
    *pool = reinterpret_cast<CUmemoryPool>(&live);
    return sim::has_fault("no-memory-pools") ? CUDA_ERROR_NOT_SUPPORTED : CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute, void *) {
    ENTRY_WITHOUT_CONTEXT;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolTrimTo(CUmemoryPool, size_t) {
    ENTRY_WITHOUT_CONTEXT;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
    ENTRY;
    sim::forbid_in_capture(nullptr);
    return allocate(address, bytes, nullptr);
}

CUresult cuMemFree(CUdeviceptr address) {
    ENTRY;
    sim::forbid_in_capture(nullptr);
    release(reinterpret_cast<char *>(address));
    return CUDA_SUCCESS;
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t bytes, CUstream stream) {
    ENTRY;
    return allocate(address, bytes, sim::capture_of(stream));
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
    ENTRY;
    const char *start = reinterpret_cast<char *>(address);
    if (sim::Graph *graph = sim::capture_of(stream)) {
        const auto entry = captured.extract(start);
        if (!entry) sim::fail("a capture forbids freeing what it has not allocated");
        graph->live_bytes -= entry.mapped().bytes;
    }
    return sim::submit(stream, [start] { release(start); });
}

// A captured copy would keep the host's pointer, so those of ordinary memory are refused.
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
    ENTRY;
    sim::forbid_in_capture(stream);
    sim::count("uploaded_bytes", bytes);
    memcpy(checked(to, bytes), from, bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
    ENTRY;
    sim::forbid_in_capture(stream);
    memcpy(to, checked(from, bytes), bytes);
    sim::count("downloaded_bytes", bytes);
    sim::count("live_bytes", live_bytes);
    sim::write_counters();
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    ENTRY;
    return sim::submit(stream, [=] { memcpy(checked(to, bytes), checked(from, bytes), bytes); });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
    ENTRY;
    return sim::submit(stream, [=] { memset(checked(to, bytes), value, bytes); });
}
