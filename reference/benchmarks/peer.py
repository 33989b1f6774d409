"""PyTorch's side of a benchmark. Each way of running it has a process of its own, so that it can have its own allocator."""

import contextlib
import multiprocessing
import os
import statistics
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import torch
from torch import Tensor

from benchmarks.workloads import WORKLOADS

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}

# With these, glibc keeps freed memory, and PyTorch does not fault its tensors in anew at each step.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 40), "MALLOC_TOP_PAD_": str(1 << 28)}


class Setup(NamedTuple):
    workload: str
    batch: int
    device: str
    precision: str
    threads: int
    compiled: bool = False


def update(setup: Setup) -> Callable[[], None]:
    """Returns a function that makes one whole update, and waits for it."""
    with torch.device(setup.device):
        models, objectives = WORKLOADS[setup.workload].build(setup.batch)
    groups = [list(model.parameters()) for model in models]
    optimisers = [torch.optim.AdamW(group, lr=1e-4, fused=True) for group in groups]
    kind = torch.device(setup.device).type

    def losses() -> list[Tensor]:
        with torch.autocast(kind, DTYPES[setup.precision], enabled=setup.precision != "fp32"):
            return objectives()

    # reduce-overhead is CUDA graphs, which cannot go through a backward pass twice.
    mode = "reduce-overhead" if kind == "cuda" and len(models) == 1 else None
    forward = torch.compile(losses, mode=mode) if setup.compiled else losses
    scaler = torch.amp.GradScaler(kind, enabled=setup.precision == "fp16")

    def step() -> None:
        for loss, group in zip(forward(), groups, strict=True):
            torch.autograd.backward(scaler.scale(loss), inputs=group, retain_graph=group is not groups[-1])
        for optimiser in optimisers:
            scaler.step(optimiser)
            optimiser.zero_grad()
        scaler.update()
        if kind == "cuda":
            torch.cuda.synchronize()

    return step


def serve(setup: Setup, connection: Connection) -> None:
    os.setpgrp()  # so that its compilers end with it
    torch.set_num_threads(setup.threads)
    step = update(setup)
    for _ in range(4 if setup.device.startswith("cuda") else 2):
        step()
    connection.send(None)
    with contextlib.suppress(EOFError):
        while True:
            threads, steps = connection.recv()
            torch.set_num_threads(threads)
            times = []
            for _ in range(1 + steps):
                began = time.perf_counter()
                step()
                times.append(1000 * (time.perf_counter() - began))
            connection.send(statistics.median(times[1:]))


class Peer:
    def __init__(self, setup: Setup, environment: dict[str, str]) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(setup, theirs))
        with mock.patch.dict(os.environ, environment):
            self.process.start()
        theirs.close()

    def ready(self, deadline: float) -> bool:
        """Waits for it to compile and warm up. One that fails or is late is ended."""
        with contextlib.suppress(EOFError):
            if self.connection.poll(max(deadline - time.monotonic(), 0)):
                return self.connection.recv() is None
        self.close()
        return False

    def median_ms(self, threads: int, steps: int) -> float:
        self.connection.send((threads, steps))
        return float(self.connection.recv())

    def peak_megabytes(self) -> float:
        return int(Path(f"/proc/{self.process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 2**10

    def close(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid or 0, 9)
        self.process.kill()
        self.process.join()
