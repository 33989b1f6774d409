"""Times `stipple bench` and PyTorch in turns, and prints their ratio.

    python reference/bench.py ./stipple [--workload NAME] [--threads N] [--rounds N] [key=value...]

The peer is the faster of eager and compiled PyTorch, both channels-last with fused AdamW.
"""

import argparse
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable

import torch
from torch import Tensor

from workloads import WORKLOADS

WARM_UP = 3
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def peer(workload: str, compiled: bool, device: str, precision: str) -> Callable[[], None]:
    """Returns a function that makes one whole update, and waits for it."""
    with torch.device(device):
        players, objectives = WORKLOADS[workload]()
    groups = [list(player.parameters()) for player in players]
    optimisers = [torch.optim.AdamW(group, lr=1e-4, fused=True) for group in groups]
    kind = torch.device(device).type

    def losses() -> list[Tensor]:
        with torch.autocast(kind, DTYPES[precision], enabled=precision != "fp32"):
            return objectives()

    forward = torch.compile(losses) if compiled else losses

    scaler = torch.amp.GradScaler(kind, enabled=precision == "fp16")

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


def median_ms(step: Callable[[], object], steps: int) -> float:
    times = []
    for _ in range(WARM_UP + steps):
        began = time.perf_counter()
        step()
        times.append(1000 * (time.perf_counter() - began))
    return statistics.median(times[WARM_UP:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("stipple", help="the binary")
    parser.add_argument("settings", nargs="*", help="further key=value settings for Stipple")
    parser.add_argument("--workload", default="unet", choices=WORKLOADS)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", default="fp32", choices=DTYPES)
    parser.add_argument("--eager-only", action="store_true", help="leave out torch.compile, which needs a C++ compiler")
    args = parser.parse_intermixed_args()

    torch.backends.cudnn.allow_tf32 = False  # as in Stipple
    torch.set_num_threads(args.threads)
    peers = {"eager": peer(args.workload, False, args.device, args.precision)}
    if not args.eager_only:
        peers["compiled"] = peer(args.workload, True, args.device, args.precision)
    command = [args.stipple, "bench", args.workload, "--json", f"threads={args.threads}", f"train.steps={args.steps}"]
    command += [f"device={args.device}", f"precision={args.precision}", *args.settings]

    times: dict[str, list[float]] = {name: [] for name in ["stipple", *peers]}
    for _ in range(args.rounds):
        result = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        times["stipple"].append(result["ms_per_step"])
        for name, step in peers.items():
            times[name].append(median_ms(step, args.steps))
        print("  ".join(f"{name} {ms[-1]:.1f} ms" for name, ms in times.items()), flush=True)

    medians = {name: statistics.median(ms) for name, ms in times.items()}
    best = min(peers, key=medians.__getitem__)
    print(f"PyTorch {torch.__version__}; Stipple on {result['engine']}; {args.precision}")
    print("medians:", "  ".join(f"{name} {ms:.1f} ms" for name, ms in medians.items()))
    print(f"Stipple is {medians[best] / medians['stipple']:.2f} times as fast as {best} PyTorch")


if __name__ == "__main__":
    main()
