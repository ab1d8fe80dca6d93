"""The build runs on sm_75 and later."""

import os
import re
import subprocess
from pathlib import Path

import pytest

# T4, A100, A10, Jetson Orin, L4, H100, B200 and RTX 50.
ARCHITECTURES = [75, 80, 86, 87, 89, 90, 100, 120]
# Ours, and those of candle's that the models load.
MODULES = ["kernels", "affine", "binary", "cast", "fill", "indexing", "reduce", "unary"]


def test_all_ptx_in_the_binaries_is_for_sm_75():
    command = Path(os.environ["CODI_COMMAND"])
    for binary in (command, command.with_name("libgstcodi.so")):
        assert set(re.findall(rb"\n\.target (\w+)", binary.read_bytes())) == {b"sm_75"}


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_ptxas_compiles_every_module(architecture, tmp_path):
    folders = os.environ["CODI_BUILD_FOLDERS"].splitlines()
    files = {path.stem: path for folder in folders for path in Path(folder).glob("*.ptx")}
    for module in MODULES:
        # Ours must not spill registers. candle's only have to compile, which is quicker unoptimised.
        flags = ["--warn-on-spills", "--warning-as-error"] if module == "kernels" else ["-O0"]
        command = [
            "ptxas",
            f"-arch=sm_{architecture}",
            *flags,
            files[module],
            "-o",
            tmp_path / "module.cubin",
        ]
        subprocess.run(command, check=True)
