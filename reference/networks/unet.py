"""The PyTorch reference for model.UNet and for the segment task's loss. Parameter names match."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

IGNORE = -1
LAYERS = {2: (nn.Conv2d, nn.ConvTranspose2d, nn.BatchNorm2d), 3: (nn.Conv3d, nn.ConvTranspose3d, nn.BatchNorm3d)}


class Block(nn.Module):
    def __init__(self, inputs: int, width: int, below: int = 0, axes: int = 2) -> None:
        super().__init__()
        conv, transposed, norm = LAYERS[axes]
        if below:
            self.up = transposed(below, width, 2, stride=2)
        self.conv1 = conv(inputs, width, 3, padding=1, bias=False)
        self.norm1 = norm(width)
        self.conv2 = conv(width, width, 3, padding=1, bias=False)
        self.norm2 = norm(width)

    def forward(self, x: Tensor, skip: Tensor | None = None) -> Tensor:
        if skip is not None:
            x = torch.cat([skip, self.up(x)], 1)
        x = F.relu(self.norm1(self.conv1(x)), inplace=True)
        return F.relu(self.norm2(self.conv2(x)), inplace=True)


class UNet(nn.Module):
    """Maps [batch, channels, space...] to [batch, classes, space...]."""

    def __init__(self, channels: int, widths: Sequence[int], classes: int, axes: int = 2) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(Block(i, w, 0, axes) for i, w in pairwise([channels, *widths]))
        self.decoder = nn.ModuleList(Block(2 * w, w, below, axes) for w, below in pairwise(widths))
        self.head = LAYERS[axes][0](widths[0], classes, 1)
        self.pool = nn.MaxPool2d(2) if axes == 2 else nn.MaxPool3d(2)

    def forward(self, image: Tensor) -> Tensor:
        x = pad_to_multiple(image, 1 << len(self.decoder))
        skips = []
        for level, block in enumerate(self.encoder):
            x = block(self.pool(x) if level else x)
            skips.append(x)
        for level in reversed(range(len(self.decoder))):
            x = self.decoder[level](x, skips[level])
        return crop_like(self.head(x), image)


def pad_to_multiple(x: Tensor, multiple: int) -> Tensor:
    padding = [n for side in reversed(x.shape[2:]) for n in (0, -side % multiple)]
    return F.pad(x, padding) if any(padding) else x


def crop_like(x: Tensor, like: Tensor) -> Tensor:
    for axis in range(2, x.dim()):
        if x.shape[axis] > like.shape[axis]:
            x = x.narrow(axis, 0, like.shape[axis])
    return x


def segment_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy plus pooled Dice, over the pixels of [batch, space...] that are not ignored."""
    classes = logits.shape[1]
    log_p = logits.movedim(1, -1).reshape(-1, classes).float().log_softmax(1)
    truth = labels.reshape(-1, 1)
    wanted = (truth == torch.arange(classes, device=truth.device)).to(log_p.dtype)
    p = log_p.exp() * (truth != IGNORE)
    dice = 2 * (p * wanted).sum(0) / (p.sum(0) + wanted.sum(0) + 1e-4)
    loss: Tensor = F.nll_loss(log_p, truth[:, 0], ignore_index=IGNORE) + 1 - dice.mean()
    return loss
