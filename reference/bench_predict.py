"""Times U-Net prediction in Stipple and in ONNX Runtime in turns, and prints their ratio.

    python reference/bench_predict.py ./stipple [--size N] [--threads N] [--rounds N] [key=value...]

The peer runs the `unet` workload's network, which `stipple export` writes for this one size.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from safetensors.torch import save_file

from benchmarks.timing import median_ms
from networks.unet import UNet

WIDTHS, CLASSES = [32, 64, 128, 256], 12


def peer(stipple: str, size: int, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    with tempfile.TemporaryDirectory() as folder:
        weights, config, model, file = (Path(folder, name) for name in ["torch.safetensors", "unet.yaml", "model.safetensors", "unet.onnx"])
        save_file(UNet(3, WIDTHS, CLASSES).state_dict(), weights)
        config.write_text(json.dumps({"task": "segment", "data": {"channels": 3, "classes": CLASSES}, "model": {"widths": WIDTHS}}))
        for command in [["import", weights, config, "--out", model], ["export", model, "--batch=1", f"--size={size}", "--onnx", file]]:
            subprocess.run([stipple, *map(str, command)], check=True, stdout=subprocess.DEVNULL)
        return onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("stipple", help="the binary")
    parser.add_argument("settings", nargs="*", help="further key=value settings for Stipple")
    parser.add_argument("--size", type=int, default=1024)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--steps", type=int, default=5)
    args = parser.parse_intermixed_args()

    session = peer(args.stipple, args.size, args.threads)
    inputs = {"images": np.random.default_rng(0).random((1, 3, args.size, args.size), np.float32)}
    command = [args.stipple, "bench", "unet", "--predict", "--json", "device=cpu", f"data.crop={args.size}"]
    command += [f"threads={args.threads}", f"train.steps={args.steps}", *args.settings]

    ours, theirs = [], []
    for _ in range(args.rounds):
        result = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        ours.append(result["ms_per_step"])
        theirs.append(median_ms(lambda: session.run(None, inputs), args.steps))
        print(f"stipple {ours[-1]:.1f} ms  onnxruntime {theirs[-1]:.1f} ms", flush=True)

    print(f"ONNX Runtime {onnxruntime.__version__}; Stipple on {result['engine']}")
    print(f"medians: stipple {statistics.median(ours):.1f} ms  onnxruntime {statistics.median(theirs):.1f} ms")
    print(f"Stipple is {statistics.median(theirs) / statistics.median(ours):.2f} times as fast as ONNX Runtime")


if __name__ == "__main__":
    main()
