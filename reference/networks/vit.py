"""The PyTorch reference for model.ViT, and the parts that CroCo's shares. Parameter names match."""

from collections import OrderedDict
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

WINDOW = 14


class Size(NamedTuple):
    width: int
    depth: int
    heads: int


def imagenet(x: Tensor) -> Tensor:
    return (x - x.new_tensor([0.485, 0.456, 0.406])[:, None, None]) / x.new_tensor([0.229, 0.224, 0.225])[:, None, None]


def layer_norm(width: int) -> nn.LayerNorm:
    return nn.LayerNorm(width, eps=1e-6)


def patch_embed(width: int, patch: int) -> nn.Module:
    return nn.Sequential(OrderedDict(proj=nn.Conv2d(3, width, patch, patch)))


def by_head(x: Tensor, heads: int) -> Tensor:
    """Maps [batch, tokens..., width] to [batch, heads, tokens, width / heads]."""
    return x.reshape(len(x), -1, heads, x.shape[-1] // heads).transpose(1, 2)


def by_token(x: Tensor) -> Tensor:
    return x.transpose(1, 2).flatten(2)


class MLP(nn.Sequential):
    def __init__(self, width: int, name: str = "fc") -> None:
        super().__init__(OrderedDict({f"{name}1": nn.Linear(width, 4 * width), "act": nn.GELU(), f"{name}2": nn.Linear(4 * width, width)}))


class LayerScale(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gamma = nn.Parameter(torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        return x * self.gamma


def relative(table: Tensor, n: int) -> Tensor:
    """The entry for each of n queries and n keys."""
    positions = torch.arange(n, device=table.device)
    return F.interpolate(table.T[None], 2 * n - 1, mode="linear")[0].T[positions[:, None] - positions + n - 1]


class Attention(nn.Module):
    """With a side, it takes grids and has relative positions."""

    def __init__(self, size: Size, side: int) -> None:
        super().__init__()
        self.heads, self.side = size.heads, side
        self.qkv, self.proj = nn.Linear(size.width, 3 * size.width), nn.Linear(size.width, size.width)
        if side:
            self.rel_pos_h, self.rel_pos_w = (nn.Parameter(torch.zeros(2 * side - 1, size.width // size.heads)) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = (by_head(t, self.heads) for t in self.qkv(x).chunk(3, -1))
        bias = None
        if self.side:
            grid = q.reshape(len(x), self.heads, *x.shape[1:3], -1)
            rows = torch.einsum("bnyxc,ykc->bnyxk", grid, relative(self.rel_pos_h, x.shape[1]))
            cols = torch.einsum("bnyxc,xkc->bnyxk", grid, relative(self.rel_pos_w, x.shape[2]))
            bias = (rows[..., None] + cols[..., None, :]).flatten(4).flatten(2, 3)
        result: Tensor = self.proj(by_token(F.scaled_dot_product_attention(q, k, v, bias))).reshape(x.shape)
        return result


class Block(nn.Module):
    def __init__(self, family: str, size: Size, tapped: bool) -> None:
        super().__init__()
        self.tapped, self.windowed = tapped, family == "sam" and not tapped
        self.norm1, self.norm2 = layer_norm(size.width), layer_norm(size.width)
        self.attn = Attention(size, 0 if family != "sam" else 64 if tapped else WINDOW)
        self.mlp = MLP(size.width, "lin" if family == "sam" else "fc")
        self.ls1, self.ls2 = (LayerScale(size.width) if family == "dinov2" else nn.Identity() for _ in range(2))

    def in_windows(self, x: Tensor) -> Tensor:
        height, width = x.shape[1:3]
        strips = F.pad(x, [0, 0, 0, -width % WINDOW, 0, -height % WINDOW]).split(WINDOW, 1)  # type: ignore[no-untyped-call]
        return torch.cat([torch.cat([self.attn(window) for window in strip.split(WINDOW, 2)], 2) for strip in strips], 1)[:, :height, :width]

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.ls1(self.in_windows(self.norm1(x)) if self.windowed else self.attn(self.norm1(x)))
        result: Tensor = x + self.ls2(self.mlp(self.norm2(x)))
        return result


class ViT(nn.Module):
    """Maps [batch, 3, height, width] in [0, 1] to four maps and a summary. Its depth is at least 4."""

    def __init__(self, family: str, size: Size) -> None:
        super().__init__()
        self.family = family
        self.patch, self.grid = {"dinov2": (14, 37), "sam": (16, 64)}.get(family, (16, 14))
        self.patch_embed = patch_embed(size.width, self.patch)
        self.blocks = nn.ModuleList(Block(family, size, 4 * (i + 1) // size.depth > 4 * i // size.depth) for i in range(size.depth))
        if family == "sam":
            self.pos_embed = nn.Parameter(torch.zeros(1, self.grid, self.grid, size.width))
            convs = nn.Conv2d(size.width, 256, 1, bias=False), nn.Conv2d(256, 256, 3, padding=1, bias=False)
            self.neck = nn.ModuleList([convs[0], layer_norm(256), convs[1], layer_norm(256)])
        else:
            self.pos_embed = nn.Parameter(0.02 * torch.randn(1, 1 + self.grid**2, size.width))
            self.cls_token = nn.Parameter(0.02 * torch.randn(1, 1, size.width))
            self.norm = layer_norm(size.width)
        for layer in self.modules():
            if family == "vit" and isinstance(layer, nn.LayerNorm):
                layer.eps = 1e-12

    def positions(self, rows: int, cols: int) -> Tensor:
        table = self.pos_embed[:, 1:].mT.reshape(1, -1, self.grid, self.grid)
        if (rows, cols) != (self.grid, self.grid) and self.family == "vit256":
            table = F.interpolate(table, scale_factor=((rows + 0.1) / self.grid, (cols + 0.1) / self.grid), mode="bicubic")
        else:
            table = F.interpolate(table, (rows, cols), mode="bicubic")
        return torch.cat([self.pos_embed[:, :1], table.flatten(2).mT], 1)

    def forward(self, images: Tensor) -> tuple[list[Tensor], Tensor]:
        x = self.patch_embed(imagenet(images) if self.family == "dinov2" else 2 * images - 1).permute(0, 2, 3, 1)
        batch, rows, cols, width = x.shape
        if self.family == "sam":
            x = x + self.pos_embed[:, :rows, :cols]
        else:
            x = torch.cat([self.cls_token.expand(batch, 1, width), x.flatten(1, 2)], 1) + self.positions(rows, cols)
        maps = []
        for block in self.blocks:
            x = block(x)
            if block.tapped:
                maps.append(x.reshape(batch, -1, width)[:, -rows * cols :].reshape(batch, rows, cols, width).permute(0, 3, 1, 2))
        if self.family != "sam":
            return maps, self.norm(x[:, 0])
        for i in (0, 2):
            x = self.neck[i + 1](self.neck[i](x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1))
        return maps, x.mean((1, 2))
