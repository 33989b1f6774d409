"""The PyTorch side of each workload of `stipple bench`, channels-last and on random data."""

from collections.abc import Callable
from typing import TypeVar

import torch
from torch import Tensor, nn

from quicknat import QuickNAT
from unet import UNet, segment_loss

# The networks that each have an optimiser, and a function that gives a loss for each.
Workload = tuple[list[nn.Module], Callable[[], list[Tensor]]]

Placed = TypeVar("Placed", bound=Tensor | nn.Module)


def channels_last(x: Placed, axes: int = 2) -> Placed:
    return x.to(memory_format=torch.channels_last if axes == 2 else torch.channels_last_3d)  # type: ignore[return-value]


def segmentation(model: nn.Module, batch: int, channels: int, space: list[int], classes: int) -> Workload:
    model = channels_last(model, len(space))
    images = channels_last(torch.randn(batch, channels, *space), len(space))
    labels = torch.randint(classes, (batch, *space))
    return [model], lambda: [segment_loss(model(images), labels)]


WORKLOADS: dict[str, Callable[[], Workload]] = {
    "unet": lambda: segmentation(UNet(3, [32, 64, 128, 256], 12), 8, 3, [128, 128], 12),
    "unet3d": lambda: segmentation(UNet(1, [16, 32, 64], 3, axes=3), 2, 1, [32, 48, 32], 3),
    "quicknat": lambda: segmentation(QuickNAT(1, 33), 2, 1, [128, 128], 33),
}
