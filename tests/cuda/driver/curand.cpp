// candle makes a generator for each device. Noise is drawn on the host, so it never gives a number.

#include <curand.h>

#include "simulator.h"

struct curandGenerator_st {};

curandStatus_t curandCreateGenerator(curandGenerator_t *generator, curandRngType_t) {
    ENTRY;
    *generator = new curandGenerator_st;
    return CURAND_STATUS_SUCCESS;
}

curandStatus_t curandDestroyGenerator(curandGenerator_t generator) {
    ENTRY;
    delete generator;
    return CURAND_STATUS_SUCCESS;
}

curandStatus_t curandSetStream(curandGenerator_t, cudaStream_t) { return CURAND_STATUS_SUCCESS; }

curandStatus_t curandSetPseudoRandomGeneratorSeed(curandGenerator_t, unsigned long long) {
    return CURAND_STATUS_SUCCESS;
}
