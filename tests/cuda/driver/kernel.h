// What a kernel that is compiled for the CPU needs of the simulator.
#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <string>
#include <tuple>
#include <vector>

struct Index3 {
    unsigned x, y, z;
};
extern __attribute__((visibility("hidden"))) Index3 threadIdx, blockIdx, blockDim, gridDim;

namespace sim {

// Ends the process with status 97.
[[noreturn]] void fail(const std::string &cause);

void wait_for_block();
// Gives `bits` to the warp, and returns those of the lane at this XOR distance.
uint64_t exchange(uint64_t bits, unsigned distance);

// A kernel with a copy of its arguments.
struct Call {
    std::function<void()> run;
    std::vector<const void *> pointers;
};

struct Kernel {
    size_t parameters;
    std::function<Call(void **)> bind;
};

bool add_kernel(const char *name, Kernel kernel);

template <class... Args> bool add_kernel(const char *name, void (*function)(Args...)) {
    auto bind = [function](void **values) {
        Call call;
        auto next = [&]<class T>() {
            alignas(T) char bytes[sizeof(T)];
            const T value = *static_cast<T *>(memcpy(bytes, *values++, sizeof(T)));
            if constexpr (std::is_pointer_v<T>) call.pointers.push_back(value);
            return value;
        };
        std::tuple<Args...> arguments{next.template operator()<Args>()...};
        call.run = [function, arguments] { std::apply(function, arguments); };
        return call;
    };
    return add_kernel(name, Kernel{sizeof...(Args), bind});
}

} // namespace sim

#define REGISTER(name) static const bool has_##name = sim::add_kernel(#name, name)
