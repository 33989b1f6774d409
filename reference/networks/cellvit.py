"""The PyTorch reference for nets.CellViT, and its published loss. Parameter names match."""

from collections import OrderedDict
from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from networks.vit import Size, ViT


def up(inputs: int, width: int) -> nn.Module:
    return nn.ConvTranspose2d(inputs, width, 2, 2)


def conv(inputs: int, width: int, *before: nn.Module) -> nn.Module:
    layers = nn.Sequential(*before, nn.Conv2d(inputs, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU(True))
    return nn.Sequential(OrderedDict(block=layers))


def convs(*widths: int) -> list[nn.Module]:
    return [conv(a, b) for a, b in pairwise(widths)]


def skip(*widths: int) -> nn.Module:
    return nn.Sequential(*(conv(b, b, up(a, b)) for a, b in pairwise(widths)))


class Branch(nn.Module):
    def __init__(self, inputs: int, w: int, bottleneck: int, outputs: int) -> None:
        super().__init__()
        self.bottleneck_upsampler = up(inputs, bottleneck)
        self.decoder3_upsampler = nn.Sequential(*convs(2 * bottleneck, *[bottleneck] * 3), up(bottleneck, 4 * w))
        self.decoder2_upsampler = nn.Sequential(*convs(8 * w, 4 * w, 4 * w), up(4 * w, 2 * w))
        self.decoder1_upsampler = nn.Sequential(*convs(4 * w, 2 * w, 2 * w), up(2 * w, w))
        self.decoder0_header = nn.Sequential(*convs(2 * w, w, w), nn.Conv2d(w, outputs, 1))

    def forward(self, x: Tensor, skips: Sequence[Tensor]) -> Tensor:
        bottleneck, *levels = self.children()
        y: Tensor = bottleneck(x)
        for level, joined in zip(levels, reversed(skips), strict=True):
            y = level(torch.cat([joined, y], 1))
        return y


class CellViT(nn.Module):
    """Maps [batch, 3, height, width] in [0, 1] to [batch, 4 + types, height, width], and to tissue logits."""

    def __init__(self, family: str, size: Size, w: int, types: int, tissues: int) -> None:
        super().__init__()
        wide, narrow, bottleneck = (n * w // 64 for n in ((256, 128, 312) if size.width < 512 else (512, 256, 512)))
        self.encoder = ViT(family, size)
        self.classifier_head = nn.Linear(256 if family == "sam" else size.width, tissues) if tissues else None
        self.decoder0 = nn.Sequential(*convs(3, w // 2, w))
        self.decoder1, self.decoder2 = skip(size.width, wide, narrow, 2 * w), skip(size.width, wide, 4 * w)
        self.decoder3 = skip(size.width, bottleneck)
        self.nuclei_binary_map_decoder, self.hv_map_decoder = (Branch(size.width, w, bottleneck, 2) for _ in range(2))
        self.nuclei_type_maps_decoder = Branch(size.width, w, bottleneck, types) if types else None

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor | None]:
        height, width = images.shape[2:]
        x = F.pad(images, [0, -width % 16, 0, -height % 16], value=0.5)
        z, summary = self.encoder(x if self.encoder.patch == 16 else F.interpolate(x, scale_factor=self.encoder.patch / 16, mode="bilinear"))
        skips = [self.decoder0(2 * x - 1), self.decoder1(z[0]), self.decoder2(z[1]), self.decoder3(z[2])]
        maps = torch.cat([branch(z[3], skips) for branch in self.children() if isinstance(branch, Branch)], 1)
        return maps[:, :, :height, :width], self.classifier_head(summary) if self.classifier_head else None


def overlaps(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For each class, the sums of p·g, p and g over the batch."""
    p = logits.softmax(1)
    g = labels[:, None] == torch.arange(p.shape[1], device=p.device)[:, None, None]
    return (p * g).sum((0, 2, 3)), p.sum((0, 2, 3)), g.sum((0, 2, 3))


def dice(both: Tensor, predicted: Tensor, true: Tensor) -> Tensor:
    return (-(2 * both + 1e-3) / (predicted + true + 1e-3) + 1).sum()


def focal_tversky(both: Tensor, predicted: Tensor, true: Tensor) -> Tensor:
    return (-(both + 1e-6) / (both + 0.7 * (true - both) + 0.3 * (predicted - both) + 1e-6) + 1).pow(4 / 3).sum()


def gradient_error(error: Tensor, nuclei: Tensor) -> Tensor:
    """Takes the slope of the horizontal map along x, and of the vertical one along y."""
    offsets = torch.arange(-2.0, 3, device=error.device)
    along_x = offsets / (offsets**2 + offsets[:, None] ** 2).clamp(min=1)
    slopes = F.conv2d(error, torch.stack([along_x, along_x.T])[:, None], padding=2, groups=2).float()
    return (nuclei[:, None] * slopes.square()).sum() / (2 * nuclei.sum() + 1e-8)


def nuclei_loss(maps: Tensor, tissue_logits: Tensor, types: Tensor, hv: Tensor, tissues: Tensor) -> Tensor:
    """types is [batch, height, width], with 0 for the background."""
    nucleus_logits, predicted_hv, type_logits = maps.float().tensor_split([2, 4], 1)
    nuclei, typed = overlaps(nucleus_logits, types > 0), overlaps(type_logits, types)
    return (
        focal_tversky(*(t.sum() for t in nuclei))
        + dice(*nuclei)
        + 2.5 * F.mse_loss(predicted_hv, hv)
        + 8 * gradient_error(predicted_hv - hv, types > 0)
        + 0.5 * F.cross_entropy(type_logits, types)
        + 0.2 * dice(*typed)
        + 0.5 * focal_tversky(*typed)
        + 0.1 * F.cross_entropy(tissue_logits.float(), tissues)
    )
