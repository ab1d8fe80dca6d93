# shellcheck shell=bash disable=SC2034
# Sourced: finds the CUDA toolkit, and sets `has_cuda` and `has_gpu`.

PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH:/usr/local/cuda/bin
has_cuda=false has_gpu=false
[[ $(nvidia-smi --list-gpus 2>/dev/null) != GPU* ]] || has_gpu=true
if nvcc=$(command -v nvcc); then
    has_cuda=true
    toolkit=$(dirname "$(dirname "$nvcc")")
    # conda-forge keeps the headers and libraries apart, and brings its own compiler.
    if [[ -d $toolkit/conda-meta ]]; then
        toolkit=$(echo "$toolkit"/targets/*-linux)
        export NVCC_CCBIN=${NVCC_CCBIN:-/usr/bin/g++}
    fi
    # The architecture is also in .cargo/config.toml, which cargo reads only from inside the tree.
    export CUDA_ROOT=${CUDA_ROOT:-$toolkit} CUDA_COMPUTE_CAP=${CUDA_COMPUTE_CAP:-75}
    export CUDAFORGE_THREADS=${CUDAFORGE_THREADS:-$(nproc)}
    export NVCC=${NVCC:-$(realpath "$(dirname "${BASH_SOURCE[0]}")/quick-nvcc")}
fi
