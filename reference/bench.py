"""Times `stipple bench unet` and PyTorch in turns, and prints their ratio.

    python reference/bench.py ./stipple [--threads N] [--rounds N] [key=value...]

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

from unet import UNet, segment_loss

WARM_UP = 3
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def peer(compiled: bool, device: str, precision: str) -> Callable[[], None]:
    """Returns a function that makes one whole update, and waits for it."""
    model = UNet(3, [32, 64, 128, 256], 12).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
    images = torch.randn(8, 3, 128, 128, device=device).contiguous(memory_format=torch.channels_last)
    labels = torch.randint(12, (8, 128, 128), device=device)

    def loss() -> Tensor:
        with torch.autocast(images.device.type, DTYPES[precision], enabled=precision != "fp32"):
            logits = model(images)
        return segment_loss(logits, labels)

    forward = torch.compile(loss) if compiled else loss

    scaler = torch.amp.GradScaler(images.device.type, enabled=precision == "fp16")

    def step() -> None:
        optimiser.zero_grad()
        scaler.scale(forward()).backward()  # type: ignore[no-untyped-call]
        scaler.step(optimiser)
        scaler.update()
        if images.is_cuda:
            torch.cuda.synchronize()

    return step


def median_ms(step: Callable[[], None], steps: int) -> float:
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
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", default="fp32", choices=DTYPES)
    parser.add_argument("--eager-only", action="store_true", help="leave out torch.compile, which needs a C++ compiler")
    args = parser.parse_intermixed_args()

    torch.backends.cudnn.allow_tf32 = False  # as in Stipple
    torch.set_num_threads(args.threads)
    peers = {"eager": peer(False, args.device, args.precision)}
    if not args.eager_only:
        peers["compiled"] = peer(True, args.device, args.precision)
    command = [args.stipple, "bench", "unet", "--json", f"threads={args.threads}", f"train.steps={args.steps}"]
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
