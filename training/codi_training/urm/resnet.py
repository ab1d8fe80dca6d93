"""URM's frozen ResNet-50. Run as a module, it writes the tensors that the Rust tests compare with."""

import sys

import torch
import torch.nn.functional as F
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file
from torch import Tensor

REPOSITORY = "timm/resnet50.a1_in1k"
BLOCKS = (3, 4, 6, 3)
WIDTHS = (512, 1024, 2048)
MEAN, DEVIATION = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]


def standardised(pixels: Tensor) -> Tensor:
    """As networks that were trained on ImageNet expect."""
    return pixels.sub(MEAN.to(pixels)).div(DEVIATION.to(pixels))


class Resnet:
    def __init__(self, device: str = "cpu") -> None:
        tensors = load_file(hf_hub_download(REPOSITORY, "model.safetensors"), device)
        self.tensors = {name: tensor for name, tensor in tensors.items() if not name.startswith("fc.")}

    def _conv(self, x: Tensor, conv: str, norm: str, stride: int = 1) -> Tensor:
        weight, *statistics = (
            self.tensors[name]
            for name in [f"{conv}.weight"]
            + [f"{norm}.{key}" for key in ("running_mean", "running_var", "weight", "bias")]
        )
        mean, variance, gain, bias = statistics
        return F.batch_norm(
            F.conv2d(x, weight, None, stride, weight.shape[-1] // 2), mean, variance, gain, bias
        )

    @torch.no_grad()
    def __call__(self, pixels: Tensor) -> list[Tensor]:
        """From (batch, 3, height, width) in [0, 1] to the maps of layers 2, 3 and 4."""
        x = F.max_pool2d(self._conv(standardised(pixels), "conv1", "bn1", 2).relu(), 3, 2, 1)
        maps = []
        for layer, blocks in enumerate(BLOCKS, 1):
            for block in range(blocks):
                at, stride = f"layer{layer}.{block}.", 2 if layer > 1 and block == 0 else 1
                change = self._conv(x, at + "conv1", at + "bn1").relu()
                change = self._conv(change, at + "conv2", at + "bn2", stride).relu()
                if block == 0:
                    x = self._conv(x, at + "downsample.0", at + "downsample.1", stride)
                x = (x + self._conv(change, at + "conv3", at + "bn3")).relu()
            maps.append(x)
        return maps[1:]


def write_stages(path: str) -> None:
    """The weights, a picture whose sides do not halve evenly, and its maps."""
    resnet, pixels = Resnet(), torch.rand(1, 3, 75, 100, generator=torch.Generator().manual_seed(0))
    maps = {"pixels": pixels} | {f"map.{index}": level for index, level in enumerate(resnet(pixels))}
    save_file(
        resnet.tensors | {name: tensor[0].permute(1, 2, 0).contiguous() for name, tensor in maps.items()},
        path,
    )


if __name__ == "__main__":
    write_stages(sys.argv[1])
