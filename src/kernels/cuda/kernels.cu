// The one CUDA module. Tensors are dense, channels-last, and have fewer than 2^31 elements.
// No kernel may turn a NaN into a number: that is how an overflow reaches the host.

#include "attention.cuh"
#include "elementwise.cuh"
#include "norm.cuh"
#include "picture.cuh"
