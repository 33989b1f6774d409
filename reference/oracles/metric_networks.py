"""The networks of the lpips and pytorch-fid packages, with seeded weights under their published names.

    python -m oracles.metric_networks lpips|inception FOLDER

saves the weights in FOLDER as their authors do, and in results.safetensors what they give for the test images.
"""

import sys
import warnings
from pathlib import Path
from unittest import mock

import lpips
import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from pytorch_fid import inception as fid
from safetensors.torch import save_file
from torch import Tensor, nn

from testutil.parity import first, named_noise, seeded

LINEAR_WEIGHTS = Path(lpips.__file__).parent / "weights/v0.1/vgg.pth"


def seeded_lpips(real_linear_weights: bool) -> tuple[nn.Module, nn.Module]:
    """Returns the distance, and its VGG-16."""
    with warnings.catch_warnings(action="ignore"):  # of torchvision's old arguments
        distance = lpips.LPIPS(net="vgg", pretrained=False, pnet_rand=True, verbose=False).double().requires_grad_(False)
    layers = nn.ModuleDict({number: layer for stage in distance.net.children() for number, layer in stage.named_children()})
    if real_linear_weights:
        # The file is too old for weights_only, and comes with the code that was just imported.
        assert not distance.load_state_dict(torch.load(LINEAR_WEIGHTS, "cpu", weights_only=False), strict=False).unexpected_keys
    else:
        seeded(nn.ModuleDict({f"lin{i}": distance.get_submodule(f"lin{i}") for i in range(5)}))
    return distance, seeded(nn.ModuleDict({"features": layers}))


def seeded_inception() -> nn.Module:
    with mock.patch.object(fid, "load_state_dict_from_url"), mock.patch.object(nn.Module, "load_state_dict"):
        network: nn.Module = fid.fid_inception_v3()
    return seeded(network)


def features(network: nn.Module, images: Tensor, prepared: bool) -> Tensor:
    with mock.patch.object(fid, "fid_inception_v3", lambda: network):
        pooled: Tensor = fid.InceptionV3(resize_input=not prepared, normalize_input=not prepared).eval()(images)[0]
    return pooled.flatten(1)


def prepare_bilinear(image: Tensor) -> Tensor:
    return 2 * F.interpolate(image, (299, 299), mode="bilinear") - 1


def prepare_clean(image: Tensor) -> Tensor:
    planes = [Image.fromarray(255 * plane.float().numpy()).resize((299, 299), Image.Resampling.BICUBIC) for plane in image[0]]
    return (torch.from_numpy(np.stack([np.asarray(plane) for plane in planes]))[None].clamp(0, 255) - 128) / 128


def picture(name: str, *shape: int) -> Tensor:
    return first(named_noise(f"input.{name}", shape) / 2 + 0.5)


@torch.no_grad()
def main() -> None:
    name, folder = sys.argv[1], Path(sys.argv[2])
    if name == "lpips":
        distance, vgg = seeded_lpips(real_linear_weights=True)
        results = {"distance": distance(picture("a", 2, 64, 50, 3), picture("b", 2, 64, 50, 3), normalize=True)}
        torch.save(vgg.float().state_dict(), folder / "vgg16.pth")
        (folder / "vgg.pth").write_bytes(LINEAR_WEIGHTS.read_bytes())
    else:
        network, image = seeded_inception().float(), picture("image", 1, 120, 400, 3).float()
        results = {"bilinear": features(network, image, prepared=False), "clean": features(network, prepare_clean(image), prepared=True)}
        torch.save(network.state_dict(), folder / "inception.pth")
    save_file(results, folder / "results.safetensors")


if __name__ == "__main__":
    main()
