// Modules and launches. The threads of a kernel with barriers run as fibers.

#include <csignal>
#include <map>
#include <ucontext.h>

#include "simulator.h"

Index3 threadIdx, blockIdx, blockDim, gridDim;

struct CUfunc_st {
    std::string name;
    sim::Kernel kernel;
    bool synchronises;
};

struct CUmod_st {
    std::string ptx;
    std::map<std::string, CUfunc_st> functions;
};

namespace {

constexpr unsigned MAX_THREADS = 1024, MAX_GRID_HEIGHT = 65535, WARP_SIZE = 32;

enum State { READY, AT_SHUFFLE, AT_BARRIER, DONE };

struct Fiber {
    // The buffer of __builtin_setjmp, which is far quicker than swapcontext.
    void *context[5];
    State state;
    Index3 index;
    // Two places, since a lane may give its next value before the others have read this one.
    uint64_t given[2];
    unsigned shuffles;
};

Fiber fibers[MAX_THREADS], scheduler, *running;
// Not a power of two, so that the stacks' tops use different cache sets.
char stacks[MAX_THREADS][64 * 1024 + 320];
const std::function<void()> *body;
const char *running_kernel;

std::map<std::string, sim::Kernel> &registry() {
    static auto &kernels = *new std::map<std::string, sim::Kernel>;
    return kernels;
}

[[noreturn]] __attribute__((noipa)) void jump(Fiber &to) { __builtin_longjmp(to.context, 1); }

__attribute__((noipa)) void switch_fiber(Fiber &from, Fiber &to) {
    if (!__builtin_setjmp(from.context)) jump(to);
}

void park(State state) {
    if (!running) sim::fail("a barrier that the kernel's PTX does not have");
    running->state = state;
    switch_fiber(*running, scheduler);
}

void fiber_main() {
    for (;;) {
        park(DONE);
        (*body)();
    }
}

// Opaque, so that the compiler expects a jump back from it.
__attribute__((noipa)) void enter(const ucontext_t &context) { setcontext(&context); }

__attribute__((noipa)) void start_fiber(unsigned thread) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {stacks[thread], 0, sizeof stacks[thread]};
    makecontext(&context, fiber_main, 0);
    running = &fibers[thread];
    if (!__builtin_setjmp(scheduler.context)) enter(context);
}

// A warp runs until all its lanes wait for the block or are done, and only then does the next.
void run_block(unsigned threads, bool backwards) {
    for (unsigned thread = 0; thread < threads; thread++) {
        if (!fibers[thread].context[0]) start_fiber(thread);
        fibers[thread].state = READY;
        fibers[thread].shuffles = 0;
    }
    const unsigned end = (threads + WARP_SIZE - 1) / WARP_SIZE * WARP_SIZE;
    for (bool is_waiting = true; is_waiting;) {
        for (unsigned warp = 0; warp < end; warp += WARP_SIZE) {
            for (bool shuffles = true; shuffles;) {
                shuffles = false;
                for (unsigned turn = warp; turn < warp + WARP_SIZE; turn++) {
                    const unsigned thread = backwards ? end - 1 - turn : turn;
                    if (thread >= threads || fibers[thread].state > AT_SHUFFLE) continue;
                    running = &fibers[thread];
                    threadIdx = running->index;
                    switch_fiber(scheduler, *running);
                    shuffles |= running->state == AT_SHUFFLE;
                }
            }
        }
        is_waiting = false;
        for (Fiber *fiber = fibers; fiber < fibers + threads; fiber++) {
            if (fiber->state == AT_BARRIER) fiber->state = READY, is_waiting = true;
        }
    }
    running = nullptr;
}

void run_grid(const CUfunc_st &function, const sim::Call &call, Index3 grid, Index3 block) {
    for (const void *pointer : call.pointers) {
        if (pointer) sim::check_access(pointer, 0);
    }
    const unsigned threads = block.x * block.y * block.z;
    for (unsigned i = 0; i < threads; i++) {
        fibers[i].index = {i % block.x, i / block.x % block.y, i / block.x / block.y};
    }
    gridDim = grid, blockDim = block, body = &call.run, running_kernel = function.name.c_str();
    struct sigaction on_fault = {}, outer;
    on_fault.sa_handler = [](int) {
        sim::fail(std::string("an access outside an allocation by the kernel ") + running_kernel);
    };
    sigaction(SIGSEGV, &on_fault, &outer);
    for (unsigned i = 0; i < grid.x * grid.y * grid.z; i++) {
        blockIdx = {i % grid.x, i / grid.x % grid.y, i / grid.x / grid.y};
        if (function.synchronises) {
            run_block(threads, i % 2);
            continue;
        }
        for (unsigned thread = 0; thread < threads; thread++) {
            threadIdx = fibers[thread].index;
            call.run();
        }
    }
    sigaction(SIGSEGV, &outer, nullptr);
}

} // namespace

bool sim::add_kernel(const char *name, Kernel kernel) {
    return registry().emplace(name, kernel).second;
}

void sim::wait_for_block() { park(AT_BARRIER); }

uint64_t sim::exchange(uint64_t bits, unsigned distance) {
    if (!running) fail("a shuffle that the kernel's PTX does not have");
    const unsigned number = running->shuffles++;
    running->given[number % 2] = bits;
    park(AT_SHUFFLE);
    const Fiber &other = fibers[(running - fibers) ^ distance];
    if (other.shuffles <= number) fail("a shuffle with a lane that takes no part");
    return other.given[number % 2];
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    ENTRY;
    sim::forbid_in_capture(nullptr);
    const std::string ptx = static_cast<const char *>(image), target = ".target sm_";
    if (sim::has_fault("old-driver")) return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
    const size_t at = ptx.find(target), capability = sim::setting("CODI_SIM_CAPABILITY", 90);
    if (at == ptx.npos || std::stoul(ptx.substr(at + target.size(), 4)) > capability) {
        return CUDA_ERROR_INVALID_PTX;
    }
    *module = new CUmod_st{ptx, {}};
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
    ENTRY;
    sim::forbid_in_capture(nullptr);
    delete module;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *c_name) {
    ENTRY;
    const std::string name = c_name, &ptx = module->ptx;
    if (!module->functions.contains(name)) {
        const size_t start = ptx.find(".entry " + name + "(");
        if (start == ptx.npos || !registry().contains(name)) sim::fail("an unknown kernel " + name);
        const std::string code = ptx.substr(start, ptx.find(".entry ", start + 1) - start);
        auto has = [&](const std::string &text) { return code.find(text) != code.npos; };
        const sim::Kernel &kernel = registry()[name];
        if (has(name + "_param_" + std::to_string(kernel.parameters))) {
            sim::fail("the PTX of " + name + " has more parameters than its source");
        }
        module->functions[name] = {name, kernel, has("bar.sync") || has("shfl.sync")};
    }
    *function = &module->functions[name];
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **arguments, void **) {
    ENTRY;
    const Index3 grid = {grid_x, grid_y, grid_z}, block = {block_x, block_y, block_z};
    const unsigned threads = block.x * block.y * block.z;
    if (!threads || threads > MAX_THREADS || !grid.x || !grid.y || !grid.z ||
        std::max(grid.y, grid.z) > MAX_GRID_HEIGHT) {
        sim::fail("a launch of " + function->name + " that no GPU allows");
    }
    if (shared_bytes) sim::fail("dynamic shared memory is not simulated");
    sim::count(("kernel " + function->name).c_str());
    return sim::submit(stream, [=, call = function->kernel.bind(arguments)] {
        run_grid(*function, call, grid, block);
    });
}
