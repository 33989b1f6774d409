"""Loads a model.safetensors into the PyTorch U-Net by name, and prints its logits for a test input."""

import json
import sys

from safetensors.torch import load_file

from networks.unet import UNet
from testutil.noise import noise


def main() -> None:
    weights = load_file(sys.argv[1])
    firsts = [weights[name] for name in sorted(weights) if name.startswith("encoder") and name.endswith("conv1.weight")]
    channels = firsts[0].shape[1]
    model = UNet(channels, [w.shape[0] for w in firsts], weights["head.bias"].shape[0]).eval()
    model.load_state_dict(weights)
    logits = model(noise(0, [1, 9, 7, channels]).movedim(-1, 1))
    json.dump(logits.movedim(1, -1).flatten().tolist(), sys.stdout)


if __name__ == "__main__":
    main()
