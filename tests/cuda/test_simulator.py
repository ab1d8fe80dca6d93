"""The simulated driver catches each mistake that the other tests rely on it to catch."""

import subprocess
import sys

import pytest
from conftest import simulated_environment

PRELUDE = """
from ctypes import *
from threading import Thread

cuda = CDLL("libcuda.so.1")
context, stream, memory, module, kernel, graph = (c_void_p() for _ in range(6))
cuda.cuDevicePrimaryCtxRetain(byref(context), 0)
cuda.cuCtxSetCurrent(context)
cuda.cuStreamCreate(byref(stream), 1)
cuda.cuMemAllocAsync(byref(memory), c_size_t(40), stream)
cuda.cuModuleLoadData(byref(module), b".target sm_75 .entry fill_f32()")

def fill(count, offset=0):
    cuda.cuModuleGetFunction(byref(kernel), module, b"fill_f32")
    values = c_void_p(memory.value + offset), c_float(1), c_size_t(count)
    arguments = (c_void_p * 3)(*map(addressof, values))
    cuda.cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, stream, arguments, None)

def free():
    cuda.cuMemFreeAsync(memory, stream)

def capture():
    cuda.cuStreamBeginCapture_v2(stream, 1)

def elsewhere(*steps):
    thread = Thread(target=lambda: [step() for step in steps])
    thread.start()
    thread.join()
"""


def run(code):
    command = [sys.executable, "-c", PRELUDE + code]
    return subprocess.run(command, check=False, env=simulated_environment(), capture_output=True, text=True)


def test_a_correct_program_passes():
    process = run("fill(10); print(c_float.from_address(memory.value + 36).value); free()")
    assert (process.returncode, process.stdout, process.stderr) == (0, "1.0\n", "")


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("cuda.cuModuleGetFunction(byref(kernel), module, b'affine_f32')", "an unknown kernel"),
        ("elsewhere(free)", "no current context"),
        ("fill(11)", "outside an allocation by the kernel fill_f32"),
        ("fill(1, -4)", "outside an allocation"),
        ("free(); fill(1)", "outside an allocation"),
        ("cuda.cuMemcpyHtoDAsync_v2(memory, bytes(41), c_size_t(41), stream)", "outside an allocation"),
        ("capture(); cuda.cuCtxSynchronize()", "a capture forbids"),
        ("capture(); cuda.cuMemcpyHtoDAsync_v2(memory, bytes(4), c_size_t(4), stream)", "a capture forbids"),
        ("capture(); free()", "a capture forbids"),
        ("capture(); elsewhere(lambda: cuda.cuCtxSetCurrent(context), lambda: fill(1))", "another thread"),
        ("", "a leak of 40 bytes"),
        ("free(); capture(); cuda.cuStreamEndCapture(stream, byref(graph))", "a leak of a graph"),
    ],
)
def test_a_mistake_ends_the_process(code, message):
    process = run(code)
    assert process.returncode == 97 and message in process.stderr
