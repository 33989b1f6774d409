"""The PyTorch references for model.ResNet, which is torchvision's, and for model.ResNetUNet. Parameter names match."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
import torchvision
from torch import Tensor, nn

from networks.unet import Block, crop_like


class ResNet(nn.Module):
    def __init__(self, name: str, channels: int) -> None:
        super().__init__()
        whole = torchvision.models.get_model(name)
        self.conv1 = nn.Conv2d(channels, 64, 7, stride=2, padding=3, bias=False)
        self.bn1 = whole.bn1
        self.layer1, self.layer2, self.layer3, self.layer4 = whole.layer1, whole.layer2, whole.layer3, whole.layer4
        self.widths = [64, *(whole.fc.in_features // n for n in [8, 4, 2, 1])]

    def forward(self, x: Tensor) -> list[Tensor]:
        features = [F.relu(self.bn1(self.conv1(x)), inplace=True)]
        x = F.max_pool2d(features[0], 3, stride=2, padding=1)
        for layer in self.layer1, self.layer2, self.layer3, self.layer4:
            x = layer(x)
            features.append(x)
        return features


class ResNetUNet(nn.Module):
    """Maps [batch, channels, height, width], from 0 to 1, to [batch, classes, height, width]."""

    def __init__(self, encoder: str, channels: int, widths: Sequence[int], classes: int) -> None:
        super().__init__()
        self.encoder = ResNet(encoder, channels)
        deepest, *skips = reversed([channels, *self.encoder.widths])
        self.decoder = nn.ModuleList(Block(skip + below, w) for skip, below, w in zip(skips, [deepest, *widths], widths, strict=False))
        self.head = nn.Conv2d(widths[-1], classes, 1)

    def forward(self, image: Tensor) -> Tensor:
        mean, deviation = ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]) if image.shape[1] == 3 else ([0.449], [0.226])
        image = (image - image.new_tensor(mean).view(-1, 1, 1)) / image.new_tensor(deviation).view(-1, 1, 1)
        x, *skips = reversed([image, *self.encoder(image)])
        for block, skip in zip(self.decoder, skips, strict=False):
            x = block(torch.cat([skip, crop_like(F.interpolate(x, scale_factor=2), skip)], 1))
        return crop_like(F.interpolate(self.head(x), scale_factor=32 >> len(self.decoder), mode="bilinear"), image)
