"""Writes what lpips, pytorch-fid and Pillow give, for packages perceptual and fid."""

import json

import numpy as np
import torch
import torch.nn.functional as F
from pytorch_fid.fid_score import calculate_frechet_distance
from torch import Tensor

from networks.resnet import ResNet
from oracles.metric_networks import features, picture, prepare_bilinear, prepare_clean, seeded_inception, seeded_lpips
from testutil.files import output
from testutil.noise import noise
from testutil.parity import Golden, first, last, seeded


def perceptual() -> None:
    g = Golden("internal/tasks/autoencode/perceptual/testdata/parity.safetensors")
    distance, _ = seeded_lpips(real_linear_weights=False)
    a, b = (first(g.between(name, 0, 1, 2, 16, 19, 3)) for name in "ab")
    g.record("lpips", {"distance": distance(a, b, normalize=True).flatten()})

    encoder = seeded(ResNet("resnet18", 3)).eval()
    maps = [encoder(distance.get_submodule("scaling_layer")(first(g.input(name, 2, 16, 19, 1)))) for name in "ab"]
    levels = [(F.normalize(x) - F.normalize(y)).square().sum(1).mean((1, 2)) for x, y in zip(*maps, strict=True)]
    g.record("resnet", {"distance": torch.stack(levels).sum(0)}, gradients=False)
    g.save()


def inception() -> None:
    g = Golden("internal/tasks/autoencode/fid/testdata/parity.safetensors")
    g.record("inception", {"features": features(seeded_inception(), first(g.input("image", 1, 107, 75, 3)), True)}, gradients=False)
    image = picture("image", 1, 120, 400, 3)
    g.record("resizing", {"bilinear": last(prepare_bilinear(image)), "clean": last(prepare_clean(image))}, gradients=False)
    g.save()


def discrepancy(a: Tensor, b: Tensor) -> float:
    aa, bb, ab = ((x @ y.T / x.shape[1] + 1) ** 3 for x, y in [(a, a), (b, b), (a, b)])
    return float(sum((k.sum() - k.trace()) / (len(k) * (len(k) - 1)) for k in (aa, bb)) - 2 * ab.mean())


def distances() -> None:
    cases = []
    for count_a, count_b, width in [(300, 200, 24), (25, 40, 24), (10, 300, 24), (5, 7, 64)]:
        a, b = noise(1, [count_a, width]).double(), noise(2, [count_b, width]).square().double()
        frechet = calculate_frechet_distance(*(moment for x in (a.numpy(), b.numpy()) for moment in (x.mean(0), np.cov(x.T))))
        cases.append(json.dumps({"a": count_a, "b": count_b, "width": width, "frechet": frechet, "kernel": discrepancy(a, b)}))
    output("internal/tasks/autoencode/fid/testdata/distances.json").write_text("[\n" + ",\n".join(cases) + "\n]\n")


if __name__ == "__main__":
    perceptual()
    inception()
    distances()
