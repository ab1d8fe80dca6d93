# shellcheck shell=bash
# Sourced from the project's root: installs what the tests need, and writes PyTorch's reference
# tensors for them.

step() {
    echo "== [$((SECONDS / 60)) min] $*"
    "$@"
}

source scripts/cuda-environment.sh
PATH=$PWD/.venv/bin:$PATH
if [[ -z ${CODI_TESTS_PREPARED:-} ]]; then
    step scripts/install-dependencies python3-venv tuxpaint-stamps-default fonts-noto-color-emoji \
        python3-gst-1.0 gir1.2-gst-rtsp-server-1.0 chromium mosquitto mosquitto-clients openssl \
        ffmpeg meson man-db clang-format shellcheck
    [[ -x .venv/bin/uv ]] || { python3 -m venv .venv && .venv/bin/pip install --quiet uv; }
    step uv pip install --quiet --python .venv --editable 'training[test,benchmark,urm]' \
        --requirements tests/system/requirements.txt

    mkdir -p target
    export CODI_TESTS_PREPARED=1 CODI_STAGES=$PWD/target/stages.safetensors
    step python -m codi_training stages weights/codi-small.safetensors "$CODI_STAGES"
    export CODI_RESNET_STAGES=$PWD/target/resnet-stages.safetensors
    step python -m codi_training.urm.resnet "$CODI_RESNET_STAGES"
    if [[ -n ${CODI_SHARED:-} ]]; then
        export CODI_VAE_STAGES=$PWD/target/vae-stages.safetensors
        step python -m codi_training.paper.vae_stages "$CODI_SHARED/data/train/rebar/images/0001.webp" "$CODI_VAE_STAGES"
    fi
fi
