# shellcheck shell=bash
# Sourced: finds the CUDA toolkit, and sets `has_cuda`. Without a GPU to ask, the build is for
# Ampere and later, unless CUDA_COMPUTE_CAP says otherwise.

PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH:/usr/local/cuda/bin
has_cuda=false
if nvcc=$(command -v nvcc); then
    has_cuda=true
    # conda-forge keeps the headers and libraries apart, and brings a compiler of its own.
    conda_root=$(dirname "$(dirname "$nvcc")")/targets/x86_64-linux
    if [[ -d $conda_root/../../conda-meta ]]; then
        export CUDA_ROOT=${CUDA_ROOT:-$conda_root} NVCC_CCBIN=${NVCC_CCBIN:-/usr/bin/g++}
    fi
    nvidia-smi --list-gpus 2>/dev/null | grep -q '^GPU' || export CUDA_COMPUTE_CAP=${CUDA_COMPUTE_CAP:-80}
fi
