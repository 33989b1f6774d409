"""The PyTorch twin of model.UNet and of the segment task's loss. Parameter names match."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

IGNORE = -1


class Block(nn.Module):
    def __init__(self, inputs: int, width: int, below: int = 0) -> None:
        super().__init__()
        if below:
            self.up = nn.ConvTranspose2d(below, width, 2, stride=2)
        self.conv1 = nn.Conv2d(inputs, width, 3, padding=1, bias=False)
        self.norm1 = nn.BatchNorm2d(width)
        self.conv2 = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.norm2 = nn.BatchNorm2d(width)

    def forward(self, x: Tensor, skip: Tensor | None = None) -> Tensor:
        if skip is not None:
            x = torch.cat([skip, self.up(x)], 1)
        x = F.relu(self.norm1(self.conv1(x)), inplace=True)
        return F.relu(self.norm2(self.conv2(x)), inplace=True)


class UNet(nn.Module):
    """Maps [batch, channels, height, width] to [batch, classes, height, width]."""

    def __init__(self, channels: int, widths: Sequence[int], classes: int) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(Block(i, w) for i, w in pairwise([channels, *widths]))
        self.decoder = nn.ModuleList(Block(2 * w, w, below) for w, below in pairwise(widths))
        self.head = nn.Conv2d(widths[0], classes, 1)

    def forward(self, x: Tensor) -> Tensor:
        height, width = x.shape[2:]
        multiple = 1 << len(self.decoder)
        if height % multiple or width % multiple:
            x = F.pad(x, [0, -width % multiple, 0, -height % multiple])
        skips = []
        for level, block in enumerate(self.encoder):
            x = block(F.max_pool2d(x, 2) if level else x)
            skips.append(x)
        for level in reversed(range(len(self.decoder))):
            x = self.decoder[level](x, skips[level])
        logits: Tensor = self.head(x)
        return logits if logits.shape[2:] == (height, width) else logits[:, :, :height, :width]


def segment_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy plus pooled Dice, over the pixels of [batch, height, width] that are not ignored."""
    classes = logits.shape[1]
    log_p = logits.permute(0, 2, 3, 1).reshape(-1, classes).float().log_softmax(1)
    truth = labels.reshape(-1, 1)
    wanted = (truth == torch.arange(classes, device=truth.device)).to(log_p.dtype)
    p = log_p.exp() * (truth != IGNORE)
    dice = 2 * (p * wanted).sum(0) / (p.sum(0) + wanted.sum(0) + 1e-4)
    loss: Tensor = F.nll_loss(log_p, truth[:, 0], ignore_index=IGNORE) + 1 - dice.mean()
    return loss
