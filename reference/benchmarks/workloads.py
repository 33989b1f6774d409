"""The PyTorch side of each workload of `stipple bench`, channels-last and on random data."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor, nn

from benchmarks.imported import NETWORKS, Network
from networks.autoencoder import VQGAN, Autoencoder, Discriminator, Quantiser
from networks.cellvit import CellViT, nuclei_loss
from networks.croco import CroCo, bounded2_loss
from networks.depth import DepthNet, PoseNet, self_supervised_loss
from networks.quicknat import QuickNAT
from networks.recurrent import Recurrent
from networks.unet import UNet, segment_loss
from networks.vit import Size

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


def imported(network: Network, batch: int) -> Workload:
    _, channels, *space = network.shape
    return segmentation(network.build(), batch, channels, space, network.classes)


def cellvit(batch: int) -> Workload:
    model = channels_last(CellViT("vit256", Size(384, 12, 6), 64, 6, 19))
    images, hv = channels_last(torch.rand(batch, 3, 128, 128)), channels_last(2 * torch.rand(batch, 2, 128, 128) - 1)
    types, tissues = torch.randint(6, (batch, 128, 128)), torch.randint(19, (batch,))

    def losses() -> list[Tensor]:
        maps, tissue_logits = model(images)
        return [nuclei_loss(maps, tissue_logits, types, hv, tissues)]

    return [model], losses


def croco(batch: int) -> Workload:
    model = channels_last(CroCo(Size(384, 6, 6), Size(384, 4, 6), 256, 2))
    left, right = (channels_last(torch.rand(batch, 3, 128, 256)) for _ in range(2))
    disparity = 64 * torch.rand(batch, 1, 128, 256)
    return [model], lambda: [bounded2_loss(model(left, right), disparity)]


def recurrent(batch: int) -> Workload:
    model = channels_last(Recurrent(3, 48, 64, 6, 3, 3, 2))
    first, second = (channels_last(torch.rand(batch, 3, 96, 192)) for _ in range(2))
    truth = 32 * torch.rand(batch, 2, 96, 192)

    def losses() -> list[Tensor]:
        flow, uncertainty, earlier = model(first, second)
        scale = 0.25 + 3.75 * torch.sigmoid(uncertainty)
        loss = ((flow - truth).abs().sum(1, keepdim=True) / scale + scale.log()).mean()
        return [loss + sum((estimate - nn.functional.adaptive_avg_pool2d(truth, estimate.shape[2:])).abs().mean() for estimate in earlier)]

    return [model], losses


def monodepth(batch: int) -> Workload:
    depth, pose = channels_last(DepthNet()), channels_last(PoseNet())
    frames = [channels_last(torch.rand(batch, 3, 96, 320)) for _ in range(3)]
    intrinsics = torch.tensor([[186, 0, 160], [0, 184, 48], [0, 0, 1.0]]).expand(batch, 3, 3)
    return [nn.ModuleList([depth, pose])], lambda: [self_supervised_loss(depth, pose, frames, intrinsics)]


def vqgan(batch: int) -> Workload:
    generator = channels_last(VQGAN(Autoencoder([64, 128, 256], blocks=2, attention=1, latent=256, code_width=32), Quantiser(256, 128, 32, 32)))
    discriminator, images = channels_last(Discriminator(64, 3)), channels_last(torch.rand(batch, 3, 64, 64))
    return [generator, discriminator], lambda: generator.losses(discriminator, images, torch.rand(batch, 32, 32, device=images.device) < 0.5)[:2]


class Entry(NamedTuple):
    batch: int  # as in Stipple's workload of the same name
    build: Callable[[int], Workload]


BUILT_IN = {
    "unet": Entry(8, lambda batch: segmentation(UNet(3, [32, 64, 128, 256], 12), batch, 3, [128, 128], 12)),
    "unet3d": Entry(2, lambda batch: segmentation(UNet(1, [16, 32, 64], 3, axes=3), batch, 1, [32, 48, 32], 3)),
    "quicknat": Entry(2, lambda batch: segmentation(QuickNAT(1, 33), batch, 1, [128, 128], 33)),
    "cellvit": Entry(2, cellvit),
    "croco": Entry(2, croco),
    "monodepth": Entry(4, monodepth),
    "vqgan": Entry(4, vqgan),
}

WORKLOADS = BUILT_IN | {"recurrent": Entry(4, recurrent)} | {name: Entry(n.shape[0], partial(imported, n)) for name, n in NETWORKS.items()}
