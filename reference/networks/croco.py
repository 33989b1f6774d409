"""The PyTorch reference for nets.CroCo, and the stereo task's usual loss. Parameter names match."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from networks.vit import MLP, Size, by_head, by_token, imagenet, layer_norm, patch_embed

# The cosines and sines of the angles of each token, or nothing for v1.
Angles = tuple[Tensor, Tensor] | None


def rotary_angles(rows: int, cols: int, head_width: int, like: Tensor) -> Angles:
    """Each is [tokens, axis, quarter]."""
    quarter = head_width // 4
    positions = torch.cartesian_prod(torch.arange(rows, device=like.device), torch.arange(cols, device=like.device))
    angles = positions[..., None] * 100 ** -(torch.arange(quarter, device=like.device).to(like.dtype) / quarter)
    return angles.cos(), angles.sin()


def rotate(x: Tensor, angles: Angles) -> Tensor:
    if angles is None:
        return x
    cos, sin = (t.to(x.dtype) for t in angles)
    a, b = x.unflatten(-1, (2, 2, -1)).unbind(-2)  # type: ignore[no-untyped-call]
    return torch.stack([a * cos - b * sin, b * cos + a * sin], -2).flatten(-3)


def sinusoids(rows: int, cols: int, width: int) -> Tensor:
    y, x = torch.cartesian_prod(torch.arange(rows), torch.arange(cols)).T[..., None] * 10000 ** -(torch.arange(width // 4).double() / (width // 4))
    return torch.cat([x.sin(), x.cos(), y.sin(), y.cos()], 1).float()


class Attention(nn.Module):
    def __init__(self, size: Size, cross: bool) -> None:
        super().__init__()
        self.heads = size.heads
        if cross:
            self.projq, self.projk, self.projv = (nn.Linear(size.width, size.width) for _ in range(3))
        else:
            self.qkv = nn.Linear(size.width, 3 * size.width)
        self.proj = nn.Linear(size.width, size.width)

    def forward(self, x: Tensor, y: Tensor | None, angles: Angles) -> Tensor:
        parts = self.qkv(x).chunk(3, -1) if y is None else (self.projq(x), self.projk(y), self.projv(y))
        q, k, v = (by_head(t, self.heads) for t in parts)
        result: Tensor = self.proj(by_token(F.scaled_dot_product_attention(rotate(q, angles), rotate(k, angles), v)))
        return result


class Block(nn.Module):
    def __init__(self, size: Size, cross: bool) -> None:
        super().__init__()
        self.norm1, self.norm2 = layer_norm(size.width), layer_norm(size.width)
        self.attn, self.mlp = Attention(size, False), MLP(size.width)
        if cross:
            self.cross_attn, self.norm3, self.norm_y = Attention(size, True), layer_norm(size.width), layer_norm(size.width)

    def forward(self, x: Tensor, y: Tensor | None, angles: Angles) -> Tensor:
        x = x + self.attn(self.norm1(x), None, angles)
        if y is not None:
            x = x + self.cross_attn(self.norm2(x), self.norm_y(y), angles)
        result: Tensor = x + self.mlp(self.norm2(x) if y is None else self.norm3(x))
        return result


def doubling() -> nn.Module:
    return nn.Upsample(scale_factor=2, mode="bilinear", align_corners=True)


class Unit(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv1, self.conv2 = (nn.Conv2d(width, width, 3, padding=1) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = x + self.conv2(F.relu(self.conv1(F.relu(x)), inplace=True))
        return result


class Fusion(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.resConfUnit1, self.resConfUnit2 = Unit(width), Unit(width)
        self.up, self.out_conv = doubling(), nn.Conv2d(width, width, 1)

    def forward(self, x: Tensor, skip: Tensor | None = None) -> Tensor:
        result: Tensor = self.out_conv(self.up(self.resConfUnit2(x if skip is None else x + self.resConfUnit1(skip))))
        return result


class DPT(nn.Module):
    def __init__(self, inputs: Sequence[int], width: int, outputs: int) -> None:
        super().__init__()
        widths = a, b, _, d = [width * n // 256 for n in (96, 192, 384, 768)]
        resizers = [nn.ConvTranspose2d(a, a, 4, 4), nn.ConvTranspose2d(b, b, 2, 2), nn.Identity(), nn.Conv2d(d, d, 3, 2, 1)]
        self.act_postprocess = nn.ModuleList(nn.Sequential(nn.Conv2d(i, w, 1), r) for i, w, r in zip(inputs, widths, resizers, strict=True))
        self.scratch = nn.ModuleDict({f"refinenet{i}": Fusion(width) for i in (1, 2, 3, 4)})
        self.scratch["layer_rn"] = nn.ModuleList(nn.Conv2d(w, width, 3, padding=1, bias=False) for w in widths)
        half, final = width // 2, min(width // 2, 32)
        self.head = nn.Sequential(
            nn.Conv2d(width, half, 3, padding=1), doubling(), nn.Conv2d(half, final, 3, padding=1), nn.ReLU(True), nn.Conv2d(final, outputs, 1)
        )

    def forward(self, taps: Sequence[Tensor]) -> Tensor:
        levels = [conv(resize(x)) for x, resize, conv in zip(taps, self.act_postprocess, self.scratch["layer_rn"].children(), strict=True)]
        x: Tensor = self.scratch["refinenet4"](levels[3])
        for i in (3, 2, 1):
            x = self.scratch[f"refinenet{i}"](x, levels[i - 1])
        result: Tensor = self.head(x)
        return result


class CroCo(nn.Module):
    """Maps two images of [batch, 3, height, width] in [0, 1] to [batch, outputs, height, width]."""

    def __init__(self, encoder: Size, decoder: Size, head: int, outputs: int, table: tuple[int, int] | None = None) -> None:
        super().__init__()
        self.sizes, self.table = {"enc": encoder, "dec": decoder}, table
        self.patch_embed = patch_embed(encoder.width, 16)
        self.enc_blocks = nn.ModuleList(Block(encoder, False) for _ in range(encoder.depth))
        self.dec_blocks = nn.ModuleList(Block(decoder, True) for _ in range(decoder.depth))
        self.enc_norm, self.dec_norm = layer_norm(encoder.width), layer_norm(decoder.width)
        self.decoder_embed = nn.Linear(encoder.width, decoder.width)
        self.taps = [encoder.depth + decoder.depth - 1 - i * -(-decoder.depth // 3) for i in (3, 2, 1, 0)]
        self.head = nn.ModuleDict({"dpt": DPT([(encoder if i < encoder.depth else decoder).width for i in self.taps], head, outputs)})
        for part, size in self.sizes.items():
            self.register_buffer(f"{part}_pos_embed", sinusoids(*table, size.width) if table else None)

    def place(self, part: str, x: Tensor, rows: int, cols: int) -> tuple[Tensor, Angles]:
        if self.table is None:
            return x, rotary_angles(rows, cols, x.shape[-1] // self.sizes[part].heads, self.decoder_embed.weight)
        table = self.get_buffer(f"{part}_pos_embed").T.reshape(1, -1, *self.table)
        return x + F.interpolate(table, (rows, cols), mode="bicubic").flatten(2).mT, None

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        height, width = first.shape[2:]
        x = self.patch_embed(F.pad(imagenet(torch.cat([first, second])), [0, -width % 32, 0, -height % 32]))
        rows, cols = x.shape[2:]
        x, angles = self.place("enc", x.flatten(2).mT, rows, cols)
        levels = []
        for block in self.enc_blocks:
            x = block(x, None, angles)
            levels.append(x[: len(first)])
        x = self.enc_norm(x)
        levels[-1] = x[: len(first)]
        x, angles = self.place("dec", self.decoder_embed(x), rows, cols)
        x, y = x.chunk(2)
        for block in self.dec_blocks:
            x = block(x, y, angles)
            levels.append(x)
        levels[-1] = self.dec_norm(x)
        result: Tensor = self.head["dpt"]([levels[i].reshape(len(first), rows, cols, -1).permute(0, 3, 1, 2) for i in self.taps])
        return result[:, :, :height, :width]


def bounded2_loss(output: Tensor, truth: Tensor) -> Tensor:
    """The last channel of the output is the uncertainty. Truth that is not finite is left out."""
    output, valid = output.float(), truth.isfinite().all(1)
    error = (output[:, :-1] - truth.nan_to_num(0, 0, 0)).abs().sum(1)
    log_scale = 6 * (torch.sigmoid(output[:, -1] / 3) - 0.5)
    return torch.where(valid, error * torch.exp(-log_scale) + log_scale, 0).sum() / valid.sum()
