"""Records what a PyTorch reference gives, for internal/testutil/parity. Weights and inputs come from their names."""

import math
import zlib
from collections.abc import Sequence
from typing import TypeVar

import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from testutil.files import output
from testutil.noise import noise

Module = TypeVar("Module", bound=nn.Module)


def named_noise(name: str, shape: Sequence[int]) -> Tensor:
    return noise(zlib.crc32(name.encode()), shape).double()


def seeded(module: Module) -> Module:
    """Gives a module the weights of parity.Seeded, in float64."""
    for name, t in module.double().state_dict().items():
        if t.is_floating_point():
            scale, offset = (0.1, 0) if name.endswith(("bias", "mean")) else (0.5, 1)
            if t.dim() > 1:
                scale, offset = math.sqrt(6 / t[0].numel()), 0
            t.copy_((named_noise(name, t.shape) * scale + offset).float())
    return module


def digest(values: Tensor, most: int) -> Tensor:
    flat = values.detach().double().flatten()
    if len(flat) > most:
        flat = torch.zeros(most, dtype=flat.dtype).index_add(0, torch.arange(len(flat)) % most, flat * named_noise("digest", flat.shape))
    return flat.float()


def first(x: Tensor) -> Tensor:
    """Moves the channels from last to where PyTorch has them."""
    return x.movedim(-1, 1)


def last(x: Tensor) -> Tensor:
    return x.movedim(1, -1)


class Golden:
    """Cases for one file. For each, take the inputs and then record the results, all channels-last."""

    def __init__(self, path: str) -> None:
        self.path = output(path)
        self.tensors: dict[str, Tensor] = {}
        self.inputs: dict[str, Tensor] = {}

    def input(self, name: str, *shape: int) -> Tensor:
        name = f"input.{name}"
        return self.inputs.setdefault(name, named_noise(name, shape).requires_grad_())

    def between(self, name: str, low: float, high: float, *shape: int) -> Tensor:
        return self.input(name, *shape) * ((high - low) / 2) + (high + low) / 2

    def record(self, case: str, results: dict[str, Tensor], module: nn.Module | None = None, gradients: bool = True) -> None:
        module = module or nn.Identity()
        for name, x in results.items():
            self.tensors[f"{case}/result/{name}"] = digest(x, 251)
        for name, x in module.named_buffers():
            if module.training and x.is_floating_point():
                self.tensors[f"{case}/buffer/{name}"] = digest(x, 7)
        if gradients:
            mixture = torch.stack([(x * named_noise(name, x.shape)).sum() for name, x in results.items()]).sum()
            wrt = {**self.inputs, **{name: p for name, p in module.named_parameters() if p.requires_grad}}
            for name, x in zip(wrt, torch.autograd.grad(mixture, list(wrt.values()), materialize_grads=True), strict=True):
                cancelled = x.abs().max() < 1e-9
                self.tensors[f"{case}/gradient/{name}"] = digest(x * ~cancelled, 61 if name in self.inputs else 7)
        self.inputs = {}

    def save(self) -> None:
        save_file(self.tensors, self.path)
