"""Writes the same weights in each of the ways that torch.save is used, for internal/format/weights."""

import argparse
import collections
import warnings
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from testutil.files import output
from testutil.noise import noise


class Tagged(Tensor):
    pass


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(3, 2, 2, bias=False), nn.BatchNorm2d(2))
        self.body[0].weight = nn.Parameter(noise(0, [2, 3, 2, 2]).contiguous(memory_format=torch.channels_last))
        self.tied = self.body[0]
        flat = noise(1, [24])
        views = {"turned": flat.view(4, 6).T, "strided": flat[5::3], "repeated": flat[:2].expand(3, 2), "scalar": flat[7], "empty": flat[:0]}
        for name, view in views.items():
            self.register_buffer(name, view)
        for dtype in [torch.float64, torch.float16, torch.bfloat16, torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8, torch.bool]:
            self.register_buffer(str(dtype).replace("torch.", "as_"), (flat[:4] * 50 + (0 if dtype.is_signed else 50)).to(dtype))
        self.register_buffer("unsaved", flat, persistent=False)
        self.itself = [self]


def main() -> None:
    warnings.simplefilter("ignore")
    network = Network()
    state = network.state_dict()
    plain = {name: t.float().contiguous().clone() for name, t in state.items() if "num_batches" not in name}
    wanted = output("internal/format/weights/testdata/wanted.safetensors")
    save_file(plain, wanted)

    optimiser = torch.optim.SGD(network.parameters(), momentum=0.9)
    network.body(noise(2, [1, 3, 3, 3]))[0, 0, 0, 0].backward()
    optimiser.step()
    network = Network()
    state = network.state_dict()
    extras = [np.float32(1), np.arange(3), Path("data"), {1, 2}, frozenset([3]), b"\xff", 1 << 80, 1j, collections.Counter("a"), torch.float16]
    training = {
        "args": argparse.Namespace(lr=0.1, extras=extras),
        "model": "a name",
        "optimizer": optimiser.state_dict(),
        "best": torch.tensor(0.5),
        "state_dict": {f"module._orig_mod.{name}": t for name, t in state.items()},
    }
    subclasses = {name: nn.Parameter(t, requires_grad=False) if i % 2 else t.as_subclass(Tagged) for i, (name, t) in enumerate(state.items())}

    good, bad = wanted.parent / "good", wanted.parent / "bad"
    for folder in good, bad:
        folder.mkdir(exist_ok=True)
    torch.save(state, good / "plain.pth")
    torch.save(training, good / "training.ckpt")
    torch.save(training, good / "legacy-protocol-5.bin", pickle_protocol=5, _use_new_zipfile_serialization=False)
    torch.save(network, good / "legacy-module.model", _use_new_zipfile_serialization=False)
    torch.save({"model": nn.DataParallel(network)}, good / "module.pt", pickle_protocol=4)
    torch.serialization.set_crc32_options(False)
    torch.save(subclasses, good / "subclasses-no-checksums.pt")
    torch.serialization.set_crc32_options(True)

    torch.save({"w": torch.eye(2).to_sparse()}, bad / "sparse.pt")
    torch.save({"w": torch.ones(1, dtype=torch.complex64)}, bad / "complex.pt")
    torch.save({"w": torch.ones(1).expand(1 << 20, 1 << 20)}, bad / "vast.pt")
    torch.save(torch.ones(1), bad / "nameless.pt")


if __name__ == "__main__":
    main()
