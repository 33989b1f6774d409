"""The PyTorch reference for nets.QuickNAT. Parameter names match."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from networks.unet import crop_like, pad_to_multiple


class ExciteChannels(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.fc1, self.fc2 = nn.Linear(width, width // 2), nn.Linear(width // 2, width)

    def forward(self, x: Tensor) -> Tensor:
        return x * torch.sigmoid(self.fc2(self.fc1(x.mean((2, 3))).relu()))[:, :, None, None]


class ExcitePixels(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(width, 1, 1)

    def forward(self, x: Tensor) -> Tensor:
        return x * torch.sigmoid(self.conv(x))


class ExciteBoth(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.cSE, self.sSE = ExciteChannels(width), ExcitePixels(width)

    def forward(self, x: Tensor) -> Tensor:
        return torch.maximum(self.cSE(x), self.sSE(x))


EXCITATIONS = {"none": nn.Identity, "cse": ExciteChannels, "sse": ExcitePixels, "scse": ExciteBoth}


class Block(nn.Module):
    def __init__(self, inputs: int, filters: int, kernel: int, se: str = "none", dropout: float = 0) -> None:
        super().__init__()
        for i, size in enumerate([kernel, kernel, 1]):
            self.add_module(f"batchnorm{i + 1}", nn.BatchNorm2d(inputs + i * filters))
            self.add_module(f"conv{i + 1}", nn.Conv2d(inputs + i * filters, filters, size, padding=size // 2))
        self.prelu = nn.PReLU()
        self.SELayer = EXCITATIONS[se](filters)
        self.dropout = nn.Dropout2d(dropout)

    def forward(self, x: Tensor) -> Tensor:
        seen = [x]
        for n in "123":
            joined = torch.cat(seen, 1) if len(seen) > 1 else x
            seen.append(self.get_submodule(f"conv{n}")(self.prelu(self.get_submodule(f"batchnorm{n}")(joined))))
        y: Tensor = self.dropout(self.SELayer(seen[-1]))
        return y


class QuickNAT(nn.Module):
    """Maps [batch, channels, height, width] to [batch, classes, height, width]."""

    def __init__(self, channels: int, classes: int, filters: int = 64, kernel: int = 5, se: str = "scse", dropout: float = 0.2) -> None:
        super().__init__()
        for n in "1234":
            self.add_module(f"encode{n}", Block(channels if n == "1" else filters, filters, kernel, se, dropout))
            self.add_module(f"decode{n}", Block(2 * filters, filters, kernel, se, dropout))
        self.bottleneck = Block(filters, filters, kernel)
        self.classifier = nn.ModuleDict({"conv": nn.Conv2d(filters, classes, 1)})

    def forward(self, image: Tensor) -> Tensor:
        x = pad_to_multiple(image, 16)
        levels = []
        for n in "1234":
            skip = self.get_submodule(f"encode{n}")(x)
            x, places = F.max_pool2d(skip, 2, return_indices=True)
            levels.append((skip, places))
        x = self.bottleneck(x)
        for n, (skip, places) in zip("4123", reversed(levels), strict=True):
            x = self.get_submodule(f"decode{n}")(torch.cat([skip, F.max_unpool2d(x, places, (2, 2))], 1))
        return crop_like(self.classifier["conv"](x), image)
