// What the parts of the simulated driver share. All of it is used under an `Entry`.
#pragma once

#include <cuda.h>

#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "kernel.h"

namespace sim {

size_t setting(const char *variable, size_t otherwise);
bool has_fault(const std::string &name);

// Adds to a counter of CODI_SIM_LOG's next line.
void count(const char *counter, size_t amount = 1);
void write_counters();

// One call of the API: it is counted, has the simulator to itself, and needs a current context.
struct Entry {
    explicit Entry(const char *name, bool needs_context = true);
    std::lock_guard<std::mutex> lock;
};
#define ENTRY sim::Entry entry(__func__)
#define ENTRY_WITHOUT_CONTEXT sim::Entry entry(__func__, false)

// For a function that is linked, and must never be called.
#define NOT_SIMULATED(name)                                                                        \
    void stand_in_##name() asm(#name);                                                             \
    void stand_in_##name() { sim::fail(#name " is not simulated"); }

// Fails unless the bytes lie in one live allocation.
void check_access(const void *start, size_t bytes);
size_t free_bytes();

struct Graph {
    std::vector<std::function<void()>> nodes;
    // Of the allocations that it makes as it runs.
    size_t live_bytes = 0, peak_bytes = 0;
    bool is_invalidated = false;
};

// What `stream` is capturing, or null. Fails on a stream that another thread is capturing.
Graph *capture_of(CUstream stream);
// Fails if `stream` is capturing, or if that is null and any stream is.
void forbid_in_capture(CUstream stream);
// Runs `work` now, or adds it to the stream's capture.
CUresult submit(CUstream stream, std::function<void()> work);

} // namespace sim
