# shellcheck shell=bash disable=SC2034
# Sourced: puts cargo on the PATH, and sets `features` to the cargo flags for this machine.

# shellcheck source=scripts/cuda-environment.sh
source "$(dirname "${BASH_SOURCE[0]}")/cuda-environment.sh"
features=()
if ! $has_gpu; then
    echo "Building for the CPU: there is no NVIDIA GPU."
elif ! $has_cuda; then
    echo "Building for the CPU: there is an NVIDIA GPU, but the CUDA toolkit (nvcc) is missing."
else
    echo "Building with CUDA: found an NVIDIA GPU and $(command -v nvcc)."
    features=(--features cuda)
fi
