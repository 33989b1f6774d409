"""The PyTorch reference for nets.Recurrent. Parameter names match."""

from collections import OrderedDict
from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from networks.pyramid import convex_combination, cost_volume, double
from networks.unet import crop_like


def over_channels(norm: nn.LayerNorm, x: Tensor) -> Tensor:
    return F.relu(norm(x.movedim(1, -1)).movedim(-1, 1))


def branch(width: int, inner: int) -> nn.Sequential:
    return nn.Sequential(OrderedDict(conv1=nn.Conv2d(width, inner, 3, padding=1), relu=nn.ReLU(), conv2=nn.Conv2d(inner, width, 3, padding=1)))


def image_pyramid(x: Tensor, levels: int) -> list[Tensor]:
    images = []
    for _ in range(levels):
        images.append(F.pad(x, (0, -x.shape[3] % 4, 0, -x.shape[2] % 4), mode="replicate"))
        x = F.avg_pool2d(images[-1], 2)
    return images


class TwoScaleBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.coarse, self.fine, self.norm = branch(width, 2 * width), branch(width, width), nn.LayerNorm(width)

    def mix(self, x: Tensor) -> Tensor:
        x = x + double(self.coarse(F.avg_pool2d(x, 2)))
        return over_channels(self.norm, x + self.fine(x))


class Encoder(TwoScaleBlock):
    def __init__(self, channels: int, width: int) -> None:
        super().__init__(width)
        self.stem, self.stem_norm = nn.Conv2d(channels, width, 4, 2, 1), nn.LayerNorm(width)

    def forward(self, images: Tensor) -> Tensor:
        return self.mix(over_channels(self.stem_norm, self.stem(images)))


class Update(TwoScaleBlock):
    def __init__(self, width: int, reach: int, axes: int) -> None:
        super().__init__(width)
        self.offsets = torch.tensor([offset[::-1] for offset in product(range(-reach, reach + 1), repeat=axes)])
        self.evidence, self.choose = nn.Conv2d(len(self.offsets) + 9 * axes, width, 1), nn.Conv2d(width, len(self.offsets), 1)
        self.state, self.gate = nn.Conv2d(width, width, 1), nn.Conv2d(width, width, 1)
        self.step, self.borrow = nn.Conv2d(width, axes, 1), nn.Conv2d(width, 9, 1)
        self.sharpness = nn.Parameter(torch.ones(1))

    def forward(self, a: Tensor, b: Tensor, context: Tensor, shift: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """Corrects a shift of [batch, axes, h, w], and gives the next state."""
        costs = cost_volume(a, b, shift, self.offsets.to(shift.device))
        around = F.unfold(F.pad(shift, [1] * 4, mode="replicate"), 3).view(len(shift), -1, *shift.shape[2:])
        differences = F.softsign(2 * (around - shift.repeat_interleave(9, 1)))
        candidate = self.mix(F.relu(context + self.evidence(3 * torch.cat([costs, differences], 1)) + self.state(hidden)))
        hidden = torch.lerp(hidden, candidate, torch.sigmoid(self.gate(candidate) + 1))
        probabilities = (10 * self.sharpness * costs + 3 * self.choose(hidden)).softmax(1)
        shift = shift + torch.einsum("bnhw,na->bahw", probabilities, self.offsets.to(shift.dtype)) + self.step(hidden) / 4
        return convex_combination(shift, self.borrow(hidden), 2, 3), hidden


class Recurrent(nn.Module):
    def __init__(self, channels: int, width: int, hidden: int, levels: int, reach: int, updates: int, axes: int) -> None:
        super().__init__()
        self.levels, self.updates, self.axes = levels, updates, axes
        self.encoder, self.update = Encoder(channels, width), Update(hidden, reach, axes)
        self.keys, self.context = nn.Conv2d(width, min(width, 32), 1), nn.Conv2d(width, hidden, 1)
        self.upsample = nn.ModuleDict({f"corner{i}": nn.Conv2d(hidden, 9, 1) for i in range(4)})
        self.uncertainty = nn.Conv2d(hidden, 1, 1)

    def forward(self, first: Tensor, second: Tensor, start: Tensor | None = None) -> tuple[Tensor, Tensor, list[Tensor]]:
        """Maps two [batch, channels, H, W], and any first guess, to disparity or flow, its uncertainty, and the earlier estimates."""
        sign = -1 if self.axes == 1 else 1
        if start is None:
            start = torch.zeros_like(first[:, :1]).expand(-1, self.axes, -1, -1)
        shift = F.avg_pool2d(image_pyramid(sign * start, self.levels)[-1], 2) / 2**self.levels
        hidden, estimates = None, []
        for level, images in reversed(list(enumerate(image_pyramid(4 * (torch.cat([first, second]) - 0.45), self.levels)))):
            features = self.encoder(images)
            keys = self.keys(features)
            a, b = (keys / (keys.square().sum(1, keepdim=True) + 1e-4).sqrt()).chunk(2)
            context = self.context(features[: len(first)])
            shift, hidden = crop_like(shift, a), torch.zeros_like(context) if hidden is None else crop_like(double(hidden), a)
            for _ in range(self.updates if level else max(self.updates // 2, 1)):
                shift, hidden = self.update(a, b, context, shift.detach(), hidden)
                estimates.append(sign * shift)
            corners = [convex_combination(shift, corner(hidden), 1, 1) for corner in self.upsample.values()]
            shift = 2 * F.pixel_shuffle(torch.stack(corners, 2).flatten(1, 2), 2)
            estimates.append(sign * shift)
        return crop_like(estimates[-1], first), crop_like(4 * double(self.uncertainty(hidden)), first), estimates[:-1]
