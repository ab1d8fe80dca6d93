# make OUT=folder CANDLE_KERNELS=folder-of-candle's-.cu-files CUDA_ROOT=toolkit
KERNELS = ../../../src/kernels/cuda
MODULES = affine binary cast fill indexing reduce unary kernels
# candle includes these, and cuda_on_host.h has what it takes from them.
EMPTY_HEADERS = $(addprefix $(OUT)/include/,cuda.h cuda_bf16.h cuda_fp16.h cuda_fp8.h cuda/std/limits)
CXXFLAGS = -std=c++20 -O3 -march=native -fPIC -fno-strict-aliasing -fno-math-errno -fcf-protection=none
STRICT = -Wall -Wextra -Werror -isystem $(CUDA_ROOT)/include
AS_CUDA = -x c++ -w -I. -I$(OUT)/include -include cuda_on_host.h
CUBLAS := libcublas.so.$(shell sed -n 's/^.define CUBLAS_VER_MAJOR //p' $(CUDA_ROOT)/include/cublas_api.h)
CURAND := libcurand.so.$(shell sed -n 's/^.define CURAND_VER_MAJOR //p' $(CUDA_ROOT)/include/curand.h)

vpath %.cu $(CANDLE_KERNELS) $(KERNELS)

all: $(OUT)/libcuda.so.1 $(OUT)/$(CUBLAS) $(OUT)/$(CURAND)

# Each of candle's modules defines the same helpers.
$(OUT)/libcuda.so.1: $(patsubst %,$(OUT)/%.o,driver memory streams launch $(MODULES))
	$(CXX) -shared -Wl,-soname,$(@F),-z,defs,-z,nodelete,-z,muldefs $^ -o $@

$(OUT)/$(CUBLAS): $(OUT)/cublas.o
$(OUT)/$(CURAND): $(OUT)/curand.o
# Programs ask for these libraries' symbols in a version that is the library's name.
$(OUT)/$(CUBLAS) $(OUT)/$(CURAND): $(OUT)/libcuda.so.1
	$(CXX) -shared -Wl,-soname,$(@F),--default-symver $(filter %.o,$^) $< -o $@

$(OUT)/%.o: %.cpp simulator.h kernel.h | $(EMPTY_HEADERS)
	$(CXX) $(CXXFLAGS) $(STRICT) -c $< -o $@

# The module, and then a line to register each of its kernels for a type that is in use.
$(OUT)/%.o: %.cu cuda_on_host.h kernel.h | $(EMPTY_HEADERS)
	{ echo '#include "$(abspath $<)"'; \
	  $(CXX) $(CXXFLAGS) $(AS_CUDA) -E -P $< | tr '\n' ' ' | grep -oP 'extern "C" inline void +\K\w+' \
	  | grep -vE '_(i16|i32|f8)' | sed 's/.*/REGISTER(&);/'; } >$(@:.o=.module)
	$(CXX) $(CXXFLAGS) $(AS_CUDA) -c $(@:.o=.module) -o $@

$(OUT)/kernels.o: mma.h $(wildcard $(KERNELS)/*.cuh)

$(EMPTY_HEADERS):
	mkdir -p $(@D) && touch $@
