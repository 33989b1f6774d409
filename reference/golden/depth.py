"""Writes what the PyTorch references for the depth networks and losses give, for packages nets and photometric."""

import torch
import torch.nn.functional as F
from torch import Tensor

from networks import depth
from testutil.parity import Golden, first, last, seeded

BATCH, HEIGHT, WIDTH = 2, 12, 18


def networks() -> None:
    g = Golden("internal/nets/testdata/depth.safetensors")
    depth_net, pose_net = seeded(depth.DepthNet(nearest=0.5, furthest=10)), seeded(depth.PoseNet())
    g.record("depth", {str(i): last(z) for i, z in enumerate(depth_net(first(g.between("image", 0, 1, 2, 37, 34, 3))))}, depth_net)
    g.record("pose", {"motion": pose_net(*(first(g.between(name, 0, 1, 2, 37, 34, 3)) for name in ["earlier", "later"]))}, pose_net)
    g.save()


class Scene(Golden):
    """The same inputs as in photometric_test.go, channels first."""

    def image(self, name: str) -> Tensor:
        return first(self.between(name, 0, 1, BATCH, HEIGHT, WIDTH, 3))

    def depths(self) -> list[Tensor]:
        return [first(self.between(f"depth{i}", 1, 4, BATCH, HEIGHT >> i, WIDTH >> i, 1)) for i in range(3)]

    def intrinsics(self) -> Tensor:
        fx, fy, cx, cy = (self.input("intrinsics", BATCH, 4) + torch.tensor([14, 12, 8, 6])).unbind(1)
        return torch.stack([fx, 0 * fx, cx, 0 * fx, fy, cy, 0 * fx, 0 * fx, 0 * fx + 1], 1).view(-1, 3, 3)

    def pose(self, name: str) -> Tensor:
        return depth.pose(self.between(name, -0.2, 0.2, BATCH, 6))

    def mask(self) -> Tensor:
        return first(self.input("mask", BATCH, HEIGHT, WIDTH, 1) > -0.5)


def losses() -> None:
    g = Scene("internal/tasks/depth/photometric/testdata/parity.safetensors")
    poses = depth.pose(
        g.input("motion", 5, 6) * torch.tensor([2, 0.1, 1e-3, 1e-6, 0])[:, None] + g.input("nudge", 5, 6) - g.input("nudge", 5, 6).detach()
    )
    g.record("pose", {"pose": poses[:, :3], "inverse": poses.inverse()[:, :3]})

    warped, in_view = depth.warp(g.image("context"), g.depths()[0], g.intrinsics(), g.pose("motion"))
    g.record("warp", {"warped": last(warped), "in view": last(in_view)})
    g.record("error", {"ssim": last(depth.ssim(g.image("a"), g.image("b"))), "error": last(depth.error(g.image("a"), g.image("b")))})

    for case, noise in [("automask", 0), ("minimum", None)]:
        contexts, transforms = [g.image("before"), g.image("after")], [g.pose("back").inverse(), g.pose("forth")]
        scales = depth.reprojection(g.depths(), g.image("target"), contexts, g.intrinsics(), transforms, g.mask(), noise)
        g.record(case, {"loss": depth.over_scales(scales, 2, 0.7)})

    for case, power in [("smoothness", 1), ("inverse smoothness", -1)]:
        g.record(case, {"loss": depth.over_scales([depth.smoothness(z**power, g.image("target")) for z in g.depths()], 2, 0.7)})

    for case, name, power in [*((name, name, 1) for name in depth.SUPERVISED), ("inverse l1", "l1", -1)]:
        truth = first(g.between("truth", -1, 6, BATCH, HEIGHT, WIDTH, 1)).detach()
        valid = (truth > 0.5) & (truth < 5) & g.mask()
        scales = [depth.SUPERVISED[name](F.interpolate(z, truth.shape[2:])[valid] ** power, truth[valid] ** power) for z in g.depths()]
        g.record(case, {"loss": depth.over_scales(scales, 2, 0.7)})
    g.save()


if __name__ == "__main__":
    networks()
    losses()
