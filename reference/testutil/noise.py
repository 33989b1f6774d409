"""Test inputs that Go can make too, so that golden files hold only results."""

import math
import zlib
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray


def _mix(h: NDArray[np.uint32]) -> NDArray[np.uint32]:
    h = (h ^ (h >> 16)) * np.uint32(0x85EBCA6B)
    h = (h ^ (h >> 13)) * np.uint32(0xC2B2AE35)
    return (h ^ (h >> 16)).astype(np.uint32)


def _uniform(key0: int, key1: int, shape: Sequence[int]) -> torch.Tensor:
    a = _mix(np.array([key0], dtype=np.uint32))
    bits = _mix(_mix(np.arange(math.prod(shape), dtype=np.uint32) + a) ^ _mix(a + np.uint32(key1 + 0x9E3779B9)))
    return torch.from_numpy((bits >> 8).astype(np.float32) / np.float32(1 << 24)).reshape(tuple(shape))


def noise(seed: int, shape: Sequence[int]) -> torch.Tensor:
    """Float32 numbers in [-1, 1); the same as golden.Noise in Go."""
    return 2 * _uniform(seed, 0, shape) - 1


def first_draw(scope: str, batch: int, *shape: int) -> torch.Tensor:
    """What a scope's first Random gives under internal/testutil/parity, where sample i has the key (2i, 2i + 1)."""
    salt = int(_mix(np.array([zlib.crc32(scope.encode()) + 1], dtype=np.uint32))[0]) >> 1
    return torch.stack([_uniform(2 * i + salt, 2 * i + 1, shape) for i in range(batch)])
