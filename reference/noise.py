"""Test inputs that Go can make too, so that golden files hold only results."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parent.parent


def _mix(h: NDArray[np.uint32]) -> NDArray[np.uint32]:
    h = (h ^ (h >> 16)) * np.uint32(0x85EBCA6B)
    h = (h ^ (h >> 13)) * np.uint32(0xC2B2AE35)
    return (h ^ (h >> 16)).astype(np.uint32)


def noise(seed: int, shape: Sequence[int]) -> torch.Tensor:
    """Float32 numbers in [-1, 1); the twin of golden.Noise."""
    a = _mix(np.array([seed], dtype=np.uint32))
    bits = _mix(_mix(np.arange(math.prod(shape), dtype=np.uint32) + a) ^ _mix(a + np.uint32(0x9E3779B9)))
    uniform = (bits >> 8).astype(np.float32) / np.float32(1 << 24)
    return torch.from_numpy(2 * uniform - 1).reshape(tuple(shape))
