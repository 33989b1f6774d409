"""Small versions of networks from other libraries, for the importer's tests. Each imports only the library that it needs."""

from collections.abc import Callable
from typing import Any, NamedTuple
from unittest import mock

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Case(NamedTuple):
    build: Callable[[], nn.Module]
    shape: tuple[int, ...]
    inputs: int = 1
    free_size: bool = True


class PlainUNet(nn.Module):
    """A U-Net as tutorials write it: it pads for odd sizes."""

    def __init__(self, widths: tuple[int, ...] = (8, 16, 32)) -> None:
        super().__init__()
        pairs = list(zip(widths, widths[1:], strict=False))  # noqa: RUF007
        self.down = nn.ModuleList(self.block(a, b) for a, b in [(3, widths[0]), *pairs])
        self.up = nn.ModuleList(nn.ConvTranspose2d(b, a, 2, 2) for a, b in reversed(pairs))
        self.merge = nn.ModuleList(self.block(2 * a, a) for a, _ in reversed(pairs))
        self.drop = nn.Dropout2d(0.25)
        self.head = nn.Conv2d(widths[0], 2, 1)

    @staticmethod
    def block(before: int, after: int) -> nn.Module:
        return nn.Sequential(nn.Conv2d(before, after, 3, padding=1, bias=False), nn.BatchNorm2d(after), nn.ReLU(inplace=True))

    def forward(self, x: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for block in self.down:
            skips.append(block(F.max_pool2d(skips[-1], 2) if skips else x))
        x = self.drop(skips.pop())
        for up, merge in zip(self.up, self.merge, strict=True):
            x, skip = up(x), skips.pop()
            dy, dx = skip.shape[2] - x.shape[2], skip.shape[3] - x.shape[3]
            x = merge(torch.cat([skip, F.pad(x, [dx // 2, dx - dx // 2, dy // 2, dy - dy // 2])], 1))
        logits: Tensor = self.head(x)
        return logits


def smp(name: str, encoder: str, **options: Any) -> nn.Module:  # noqa: ANN401
    import segmentation_models_pytorch

    net: nn.Module = getattr(segmentation_models_pytorch, name)(encoder, encoder_weights=None, classes=3, **options)
    return net


def monai(name: str, **options: Any) -> nn.Module:  # noqa: ANN401
    with mock.patch.object(torch.jit, "interface", lambda cls: cls, create=True):  # MONAI 1.6 does not import otherwise
        from monai.networks import nets

    net: nn.Module = getattr(nets, name)(spatial_dims=3, in_channels=1, out_channels=2, **options)
    return net


def dynunet() -> nn.Module:
    strides = [1, (1, 2, 2), 2, 2]
    kernels = [(1, 3, 3), 3, 3, 3]
    return monai("DynUNet", kernel_size=kernels, strides=strides, upsample_kernel_size=strides[1:], filters=[4, 8, 12, 16], deep_supervision=True)


class Raft(nn.Module):
    """raft_small, with two updates instead of twelve."""

    def __init__(self) -> None:
        from torchvision.models.optical_flow import raft_small

        super().__init__()
        self.raft = raft_small()

    def forward(self, first: Tensor, second: Tensor) -> list[Tensor]:
        flows: list[Tensor] = self.raft(first, second, num_flow_updates=2)
        return flows


def depth_anything() -> nn.Module:
    from transformers import DepthAnythingConfig, DepthAnythingForDepthEstimation, Dinov2Config

    backbone = Dinov2Config(
        hidden_size=32,
        num_hidden_layers=4,
        num_attention_heads=2,
        image_size=70,
        patch_size=14,
        out_indices=[1, 2, 3, 4],
        reshape_hidden_states=False,
    )
    sizes = {"reassemble_hidden_size": 32, "neck_hidden_sizes": [8, 8, 16, 16], "fusion_hidden_size": 16, "head_hidden_size": 8}
    net: nn.Module = DepthAnythingForDepthEstimation(DepthAnythingConfig(backbone_config=backbone, initializer_range=0.1, **sizes))
    nn.init.constant_(net.get_parameter("head.conv3.bias"), 2)  # or the last ReLU gives only zeros
    return net


DECODER = (32, 16, 16, 8, 8)

CASES = {
    "unet": Case(PlainUNet, (2, 3, 37, 42)),
    "smp_unet_resnet34": Case(lambda: smp("Unet", "resnet34", decoder_channels=DECODER), (2, 3, 64, 96)),
    "smp_deeplab_mobilenet": Case(lambda: smp("DeepLabV3Plus", "mobilenet_v2", decoder_channels=32), (4, 3, 64, 96)),
    "smp_fpn_efficientnet": Case(
        lambda: smp("FPN", "efficientnet-b0", decoder_pyramid_channels=32, decoder_segmentation_channels=64), (2, 3, 64, 96)
    ),
    "smp_segformer": Case(lambda: smp("Segformer", "mit_b0", decoder_segmentation_channels=32), (2, 3, 64, 96)),
    "smp_unet_convnext": Case(
        lambda: smp("Unet", "tu-convnext_tiny", decoder_channels=DECODER, drop_path_rate=0.1, depths=(1, 1, 2, 1), dims=(16, 32, 48, 64)),
        (2, 3, 64, 96),
    ),
    "monai_unet": Case(lambda: monai("UNet", channels=(4, 8, 16), strides=(2, 2), num_res_units=2), (2, 1, 16, 24, 20)),
    "monai_dynunet": Case(dynunet, (2, 1, 12, 24, 32)),
    "monai_segresnet": Case(lambda: monai("SegResNet", blocks_down=(1, 1, 1), blocks_up=(1, 1), dropout_prob=0.2), (2, 1, 16, 24, 20)),
    "monai_swinunetr": Case(lambda: monai("SwinUNETR", feature_size=12, depths=(2, 1, 1, 1), window_size=4), (2, 1, 32, 32, 64), free_size=False),
    "raft_small": Case(Raft, (2, 3, 128, 136), inputs=2, free_size=False),
    "depth_anything": Case(depth_anything, (2, 3, 56, 84), free_size=False),
}
