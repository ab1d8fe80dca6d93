"""The same network in PyTorch and in ONNX Runtime, and the machine's peak matrix multiplication rate."""

import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

Runtime = Callable[[Tensor], Tensor]
"""From a canvas on the host to its scores there."""

# The first opset with an attention operator.
OPSET = 23
PRODUCT_SIDE = 1536
PRODUCTS = 20


def pytorch(network: nn.Module, device: torch.device) -> Runtime:
    @torch.inference_mode()
    def run(canvas: Tensor) -> Tensor:
        scores: Tensor = network(canvas.to(device))
        return scores.cpu()

    return run


def onnx_runtimes(network: nn.Module, canvas: Tensor, threads: int, folder: Path) -> dict[str, Runtime]:
    """In f32, and with its dynamic int8 quantisation of the linear layers."""
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    full, int8 = folder / "f32.onnx", folder / "int8.onnx"
    torch.onnx.export(network.eval(), (canvas,), full, opset_version=OPSET, verbose=False)
    graph = onnx.load(full).graph
    matrices = {tensor.name for tensor in graph.initializer if len(tensor.dims) == 2}
    layers = [node.name for node in graph.node if node.op_type == "MatMul" and node.input[1] in matrices]
    # Without VNNI, full-range weights overflow its 16-bit sums.
    quantize_dynamic(full, int8, ["MatMul"], per_channel=True, reduce_range=True, nodes_to_quantize=layers)
    return {"ONNX Runtime f32": _session(full, threads), "ONNX Runtime int8": _session(int8, threads)}


def _session(path: Path, threads: int) -> Runtime:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Otherwise its threads spin while the other runtimes are timed.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session: Any = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    name = session.get_inputs()[0].name
    return lambda canvas: torch.from_numpy(session.run(None, {name: canvas.numpy()})[0])


@torch.no_grad()
def operations(network: nn.Module, canvas: Tensor) -> int:
    """The floating-point operations of the network's matrix multiplications."""
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        network(canvas)
    return int(counter.get_total_flops())


def product_rates() -> list[float]:
    """FLOP/s of an f32 matrix multiplication on one thread, in NumPy and in PyTorch."""
    from threadpoolctl import threadpool_limits

    square = np.ones((PRODUCT_SIDE, PRODUCT_SIDE), np.float32)
    tensor = torch.from_numpy(square)
    with threadpool_limits(1):
        products = [lambda: square @ square, lambda: tensor @ tensor]
        return [
            PRODUCTS * 2 * PRODUCT_SIDE**3 / timeit.timeit(product, number=PRODUCTS) for product in products
        ]
