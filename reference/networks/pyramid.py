"""The PyTorch reference for nets.Pyramid. Parameter names match."""

from collections import OrderedDict
from collections.abc import Sequence
from itertools import pairwise, product

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from networks.unet import crop_like, pad_to_multiple


def cost_volume(a: Tensor, b: Tensor, shift: Tensor, offsets: Tensor) -> Tensor:
    """Correlates a and b of [batch, channels, h, w] at a shift of [batch, axes, h, w] plus offsets of [n, axes]. Gives [batch, n, h, w]."""
    h, w = a.shape[2:]
    pixels = torch.stack(torch.meshgrid(torch.arange(w), torch.arange(h), indexing="xy"), -1).to(a.device)
    costs = []
    for offset in offsets:
        positions = pixels + F.pad(shift.movedim(1, -1) + offset, (0, 2 - len(offset)))
        costs.append((a * F.grid_sample(b, (2 * positions + 1) / a.new_tensor([w, h]) - 1, align_corners=False)).sum(1))
    return torch.stack(costs, 1)


def convex_combination(x: Tensor, logits: Tensor, dilation: int, centre_bias: float) -> Tensor:
    """Mixes each pixel's 3x3 neighbours in x of [batch, axes, h, w], by logits of [batch, 9, h, w]."""
    neighbours = F.unfold(F.pad(x, [dilation] * 4, mode="replicate"), 3, dilation).view(*x.shape[:2], 9, *x.shape[2:])
    weights = (3 * logits + centre_bias * (torch.arange(9) == 4).view(9, 1, 1)).softmax(1)
    return (weights[:, None] * neighbours).sum(2)


def double(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2, mode="bilinear")


class Stage(nn.Module):
    def __init__(self, channels: int, width: int, size: int) -> None:
        super().__init__()
        self.conv1, self.norm1 = nn.Conv2d(channels, width, size, 2, size // 2 - 1, bias=False), nn.BatchNorm2d(width)
        self.conv2, self.norm2 = nn.Conv2d(width, width, 3, 1, 1, bias=False), nn.BatchNorm2d(width)

    def forward(self, x: Tensor) -> Tensor:
        x = F.relu(self.norm1(self.conv1(x)))
        return x + F.relu(self.norm2(self.conv2(x)))


class Decoder(nn.Module):
    def __init__(self, carried: int, width: int, blocks: int, reach: int, axes: int) -> None:
        super().__init__()
        self.offsets = torch.tensor([offset[::-1] for offset in product(range(-reach, reach + 1), repeat=axes)])
        self.blocks = blocks
        if carried:
            self.carry = nn.Conv2d(carried, width, 1)
        self.mix, self.norm = nn.Conv2d(len(self.offsets) + axes, width, 1), nn.LayerNorm(width)
        self.choose, self.borrow = nn.Conv2d(width, len(self.offsets), 1), nn.Conv2d(width, 9, 1)
        self.sharpness = nn.Parameter(torch.ones(1))
        for i, half in product(range(blocks), "ab"):
            self.add_module(f"block{i}{half}", nn.Conv2d(width, width, 3, padding=1))
        for i in range(4):
            self.add_module(f"corner{i}", nn.Conv2d(width, 9, 1))

    def forward(self, a: Tensor, b: Tensor, context: Tensor, shift: Tensor) -> tuple[Tensor, Tensor]:
        """Corrects a shift by a soft argmax over the cost volume, and also returns the last features."""
        shift = shift.detach()
        costs = cost_volume(a, b, shift, self.offsets)
        detail = F.avg_pool2d(shift, 3, 1, 1, count_include_pad=False) - shift
        x = F.relu(context + self.mix(3 * torch.cat([costs, F.softsign(2 * detail)], 1)))
        for i in range(self.blocks):
            x = x + self.get_submodule(f"block{i}b")(F.relu(self.get_submodule(f"block{i}a")(x)))
        x = F.relu(self.norm(x.movedim(1, -1)).movedim(-1, 1))
        probabilities = (10 * self.sharpness * costs + 3 * self.choose(x)).softmax(1)
        shift = shift + torch.einsum("bnhw,na->bahw", probabilities, self.offsets.to(x.dtype))
        return convex_combination(shift, self.borrow(x), 2, 3), x

    def upsample(self, shift: Tensor, x: Tensor) -> Tensor:
        """RAFT's convex upsampling, by a factor of 2."""
        corners = [convex_combination(shift, self.get_submodule(f"corner{i}")(x), 1, 1) for i in range(4)]
        return 2 * F.pixel_shuffle(torch.stack(corners, 2).flatten(1, 2), 2)


class Pyramid(nn.Module):
    def __init__(self, channels: int, widths: Sequence[int], hidden: int, reach: int, axes: int) -> None:
        super().__init__()
        self.axes = axes
        self.encoder = nn.ModuleList(Stage(*pair, 2 if i else 4) for i, pair in enumerate(pairwise([channels, *widths])))
        self.levels = nn.ModuleList(
            nn.Sequential(OrderedDict(keys=nn.Conv2d(width, min(width, 32), 1), context=nn.Conv2d(width, hidden if i else hidden // 2, 1)))
            for i, width in enumerate(widths)
        )
        self.decoder = Decoder(hidden if len(widths) > 2 else 0, hidden, 2, reach, axes)
        self.finest = Decoder(hidden, hidden // 2, 1, max(reach // 2, 1), axes)
        self.doubt = nn.Conv2d(hidden // 2, 1, 1)  # the uncertainty head, under the name that saved models have

    def forward(self, first: Tensor, second: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        """Maps two [batch, channels, H, W] to disparity or flow, its uncertainty, and the coarser estimates."""
        x, features = pad_to_multiple(4 * (torch.cat([first, second]) - 0.45), 2 ** len(self.encoder)), []
        for stage in self.encoder:
            x = stage(x)
            features.append(x)
        shift, hidden, estimates = x.new_zeros(len(first), self.axes, *x.shape[2:]), None, []
        for level, x in reversed(list(enumerate(features))):
            decoder = self.decoder if level else self.finest
            keys = self.levels.get_submodule(f"{level}.keys")(x)
            a, b = (keys / (keys.square().sum(1, keepdim=True) + 1e-4).sqrt()).chunk(2)
            context = self.levels.get_submodule(f"{level}.context")(x[: len(first)])
            if hidden is not None:
                context = context + double(decoder.carry(hidden))
            shift, hidden = decoder(a, b, context, shift)
            if level == 1:
                estimates.append(shift)
                shift, hidden = decoder(a, b, context + hidden / 2, shift)
            shift = decoder.upsample(shift, hidden)
            estimates.append(shift)
        *coarser, field = (-estimate if self.axes == 1 else estimate for estimate in estimates)
        return crop_like(field, first), crop_like(4 * double(self.doubt(hidden)), first), coarser
