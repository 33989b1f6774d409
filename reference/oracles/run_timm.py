"""Saves the feature maps that a pretrained timm model gives for the test input of a shape.

python -m oracles.run_timm NAME HEIGHT WIDTH CHANNELS OUT.safetensors
"""

import sys

import timm
import torch
from safetensors.torch import save_file

from testutil.parity import first, last, named_noise


def main() -> None:
    name, height, width, channels, out = sys.argv[1:]
    model = timm.create_model(name, pretrained=True, features_only=True, in_chans=int(channels)).eval()
    with torch.no_grad():
        features = model(first(named_noise("input.image", [1, int(height), int(width), int(channels)]).float()))
    save_file({str(i): last(x).contiguous() for i, x in enumerate(features)}, out)


if __name__ == "__main__":
    main()
