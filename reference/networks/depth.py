"""The PyTorch references for nets.DepthNet, nets.PoseNet and package photometric. Parameter names match."""

from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from networks.resnet import ResNet
from networks.unet import crop_like

SLACK = 1e-3  # pixels beyond the border that still count as in view


class Within(nn.Module):
    """Adds conv to the names of a module's parameters."""

    def __init__(self, conv: nn.Module) -> None:
        super().__init__()
        self.conv = conv

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.conv(x)
        return y


def reflecting(inputs: int, outputs: int) -> nn.Module:
    return Within(nn.Conv2d(inputs, outputs, 3, padding=1, padding_mode="reflect"))


class DepthNet(nn.Module):
    def __init__(self, encoder: str = "resnet18", nearest: float = 0.1, furthest: float = 100) -> None:
        super().__init__()
        self.encoder = ResNet(encoder, 3)
        self.nearest, self.furthest = nearest, furthest
        *skips, below = [0, *self.encoder.widths]
        self.decoder = nn.ModuleList()
        for scale in reversed(range(5)):
            width = 16 << scale
            self.decoder += [Within(reflecting(below, width)), Within(reflecting(width + skips[scale], width))]
            below = width
        self.decoder += [reflecting(16 << scale, 1) for scale in range(4)]

    def forward(self, image: Tensor) -> list[Tensor]:
        features: list[Tensor] = self.encoder((image - 0.45) / 0.225)
        *grids, x = [image, *features]
        depths: list[Tensor] = []
        for step, scale in enumerate(reversed(range(5))):
            x = crop_like(F.interpolate(F.elu(self.decoder[2 * step](x)), scale_factor=2), grids[scale])
            x = F.elu(self.decoder[2 * step + 1](torch.cat([x, grids[scale]], 1) if scale else x))
            if scale < 4:
                nearness = self.decoder[10 + scale](x).to(image.dtype).sigmoid()
                depths.insert(0, 1 / (1 / self.furthest + (1 / self.nearest - 1 / self.furthest) * nearness))
        return depths


class PoseNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = ResNet("resnet18", 6)
        self.net = nn.ModuleList(nn.Conv2d(i, o, k, padding=k // 2) for i, o, k in [(512, 256, 1), (256, 256, 3), (256, 256, 3), (256, 12, 1)])

    def forward(self, earlier: Tensor, later: Tensor) -> Tensor:
        x: Tensor = self.encoder((torch.cat([earlier, later], 1) - 0.45) / 0.225)[-1]
        for i, conv in enumerate(self.net):
            x = conv(x.relu() if i else x)
        return 0.01 * x.to(earlier.dtype).mean((2, 3))[:, :6]


def pose(motion: Tensor, inverse: bool = False) -> Tensor:
    """Maps [batch, 6] to [batch, 4, 4]. It uses Rodrigues' formula, since matrix_exp and inverse make a GPU wait."""
    identity = torch.eye(4, dtype=motion.dtype, device=motion.device)
    cross = torch.linalg.cross(identity[None, :3, :3], motion[:, None, :3])
    angle = (motion[:, :3].square().sum(1) + 1e-20).sqrt()[:, None, None]
    rotation = identity[:3, :3] + angle.sin() / angle * cross + 2 * ((angle / 2).sin() / angle) ** 2 * (cross @ cross)
    shift = motion[:, 3:, None]
    top = torch.cat([rotation.mT, -rotation.mT @ shift] if inverse else [rotation, shift], 2)
    return torch.cat([top, identity[3:].expand(len(motion), 1, 4)], 1)


def invert(k: Tensor) -> Tensor:
    """Inverts [batch, 3, 3] by cofactors."""
    cofactors = torch.linalg.cross(k.roll(-1, 1), k.roll(-2, 1))
    return torch.div(cofactors.mT, k[:, :1] @ cofactors[:, :1].mT)


def warp(context: Tensor, depth: Tensor, k: Tensor, transform: Tensor) -> tuple[Tensor, Tensor]:
    """Takes intrinsics of [batch, 3, 3] and a pose of [batch, 4, 4]."""
    batch, _, height, width = depth.shape
    y, x = torch.meshgrid(torch.arange(height, device=k.device), torch.arange(width, device=k.device), indexing="ij")
    with torch.autocast(depth.device.type, enabled=False):
        points = depth.flatten(2) * (invert(k) @ torch.stack([x, y, torch.ones_like(x)]).flatten(1).to(depth))
        seen = (k @ (transform[:, :3, :3] @ points + transform[:, :3, 3:])).view(batch, 3, height, width)
    pixels, far = (seen[:, :2] / (seen[:, 2:] + 1e-7)).movedim(1, -1), depth.new_tensor([width - 1, height - 1])
    in_view = ((pixels > -SLACK) & (pixels < far + SLACK)).all(-1)[:, None] & (seen[:, 2:] > 0)
    return F.grid_sample(context, pixels / far * 2 - 1, padding_mode="border", align_corners=True), in_view


def ssim(a: Tensor, b: Tensor) -> Tensor:
    a, b = (F.pad(x, [1] * 4, mode="reflect") for x in (a, b))
    mean_a, mean_b, aa, bb, ab = (F.avg_pool2d(x, 3, 1) for x in (a, b, a * a, b * b, a * b))
    product, squares = mean_a * mean_b, mean_a.square() + mean_b.square()
    return (2 * product + 1e-4) * (2 * (ab - product) + 9e-4) / ((squares + 1e-4) * (aa + bb - squares + 9e-4))


def error(a: Tensor, b: Tensor) -> Tensor:
    return (0.85 * ((1 - ssim(a, b)) / 2).clamp(0, 1) + 0.15 * (a - b).abs()).mean(1, keepdim=True)


def over_scales(losses: Sequence[Tensor], weight: float, decay: float) -> Tensor:
    return weight * torch.stack([decay**i * loss for i, loss in enumerate(losses)]).mean()


def bilinear(x: Tensor, like: Tensor) -> Tensor:
    return F.interpolate(x, like.shape[2:], mode="bilinear", align_corners=True)


def reprojection(
    depths: Sequence[Tensor],
    target: Tensor,
    contexts: Sequence[Tensor],
    k: Tensor,
    poses: Sequence[Tensor],
    mask: Tensor | float,
    noise: float | None,
) -> list[Tensor]:
    """The loss at each scale. noise is the deviation of the automask's, or None for no automask."""
    still = torch.stack([error(context, target) for context in contexts]).amin(0)
    losses = []
    for depth in depths:
        depth = bilinear(depth, target)
        warps = [warp(context, depth, k, transform) for context, transform in zip(contexts, poses, strict=True)]
        best = torch.stack([error(warped, target).where(in_view, torch.inf) for warped, in_view in warps]).amin(0)
        kept = best.isfinite() if noise is None else best <= still + noise * torch.randn_like(still)
        losses.append((best.where(kept, 0) * mask).sum() / ((kept * mask).sum() + 1e-7))
    return losses


def smoothness(depth: Tensor, image: Tensor) -> Tensor:
    depth, image = depth / (depth.mean((2, 3), keepdim=True) + 1e-7), bilinear(image, depth)
    down, across = ((depth.diff(dim=axis).abs() * (-image.diff(dim=axis).abs().mean(1, keepdim=True)).exp()).mean() for axis in (2, 3))
    return down + across


def berhu(z: Tensor, g: Tensor) -> Tensor:
    size = (z - g).abs()
    c = 0.2 * size.max().detach()
    return torch.where(size <= c, size, (size.square() + c * c) / (2 * c)).mean()


# Each takes the predicted and the true depths of the valid pixels.
SUPERVISED: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "l1": F.l1_loss,
    "l1log": lambda z, g: F.l1_loss(z.log(), g.log()),
    "mse": F.mse_loss,
    "huber": F.huber_loss,
    "abs_rel": lambda z, g: ((z - g).abs() / g).mean(),
    "root_abs_rel": lambda z, g: ((z - g).abs() / g).sqrt().mean(),
    "square_abs_rel": lambda z, g: ((z - g) / g).square().mean(),
    "berhu": berhu,
    "silog": lambda z, g: 10 * ((z / g).log().square().mean() - 0.85 * (z / g).log().mean().square()).sqrt(),
    "rmse": lambda z, g: F.mse_loss(z, g).sqrt(),
}


def self_supervised_loss(depth_net: DepthNet, pose_net: PoseNet, frames: Sequence[Tensor], k: Tensor) -> Tensor:
    """The published loss, for three frames in order."""
    before, target, after = frames
    depths, motions = depth_net(target), [pose_net(before, target), pose_net(target, after)]
    with torch.autocast(target.device.type, enabled=False):
        poses = [pose(motions[0], inverse=True), pose(motions[1])]
    photometric = over_scales(reprojection(depths, target, [before, after], k, poses, 1, 1e-5), 1, 1)
    return photometric + over_scales([smoothness(depth, target) for depth in depths], 1e-4, 0.5)
