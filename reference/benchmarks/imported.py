"""Segmentation networks at their full size, which Stipple times from their exported files."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch
from torch import nn

sys.path.insert(0, str(Path(__file__).parents[2] / "python"))

import stipple

from networks.unet import UNet
from networks.zoo import monai, smp


class Network(NamedTuple):
    build: Callable[[], nn.Module]
    shape: tuple[int, ...]  # of a batch
    classes: int


def dynunet() -> nn.Module:
    return monai("DynUNet", kernel_size=[3] * 4, strides=[1, 2, 2, 2], upsample_kernel_size=[2] * 3, filters=[16, 32, 64, 128])


PICTURES, SCANS = (4, 3, 256, 256), (2, 1, 48, 64, 48)

NETWORKS = {
    "smp_unet": Network(lambda: smp("Unet", "resnet34"), PICTURES, 3),
    "smp_deeplab": Network(lambda: smp("DeepLabV3Plus", "mobilenet_v2"), PICTURES, 3),
    "smp_segformer": Network(lambda: smp("Segformer", "mit_b0"), PICTURES, 3),
    "monai_dynunet": Network(dynunet, SCANS, 2),
    "monai_segresnet": Network(lambda: monai("SegResNet", init_filters=16), SCANS, 2),
}

# The workload `unet`, to set against the built-in one.
UNET = Network(lambda: UNet(3, [32, 64, 128, 256], 12), (8, 3, 128, 128), 12)


def export(network: Network, path: Path) -> str:
    """Writes the network unless the file is there, and returns its path."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        stipple.save(network.build(), torch.randn(network.shape), path)
    return str(path)
