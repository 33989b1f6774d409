"""Times prediction in Stipple, ONNX Runtime and OpenVINO in turns, and prints the ratio to the faster of those two.

    python reference/bench_predict.py ./stipple [--networks A,B] [--threads N] [--rounds N] [key=value...]

Each network is a PyTorch module with random weights. Stipple imports it, and the peers run PyTorch's own ONNX file of it, in float32.
It needs `pip install --no-deps openvino`, which leaves out that package's telemetry.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
import openvino
import timm
import torch
from torch import nn

from benchmarks.imported import NETWORKS, UNET, Network, export
from benchmarks.timing import median_ms


class LinearProbe(nn.Module):
    """DINOv2-small under a linear head."""

    def __init__(self, side: int, classes: int) -> None:
        super().__init__()
        self.encoder = timm.create_model("vit_small_patch14_dinov2", img_size=side, num_classes=0)
        self.head = nn.Conv2d(384, classes, 1)
        self.tokens = side // 14

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        features = self.encoder.forward_features(images)[:, 1:].transpose(1, 2).unflatten(2, (self.tokens, self.tokens))
        return torch.as_tensor(nn.functional.interpolate(self.head(features), scale_factor=14.0, mode="bilinear"))


PREDICTORS = {
    "unet": UNET._replace(shape=(1, 3, 1024, 1024)),
    "dinov2": Network(lambda: LinearProbe(448, 3), (1, 3, 448, 448), 3),
    "mobilenet": NETWORKS["smp_deeplab"]._replace(shape=(1, 3, 512, 512)),
}


def peers(network: Network, file: Path, threads: int) -> dict[str, Callable[[], object]]:
    images = np.random.default_rng(0).random(network.shape, np.float32)
    torch.onnx.export(network.build().eval(), (torch.from_numpy(images),), file, input_names=["images"], dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads, "ENABLE_HYPER_THREADING": True}
    request = openvino.Core().compile_model(file, "CPU", settings).create_infer_request()
    return {"onnxruntime": lambda: session.run(None, {"images": images}), "openvino": lambda: request.infer(images, share_outputs=True)}


def compare(name: str, folder: Path, args: argparse.Namespace) -> float:
    network = PREDICTORS[name]
    others = peers(network, folder / f"{name}.onnx", args.threads)
    example = network if name == "dinov2" else network._replace(shape=(2, 3, 64, 64))  # the others take any size
    command = [args.stipple, "bench", export(example, args.exports / f"predict_{name}.pt2"), "--predict", "--json", "device=cpu"]
    command += [f"data.crop={network.shape[-1]}", f"threads={args.threads}", f"train.steps={args.steps}", *args.settings]

    times: dict[str, list[float]] = {runner: [] for runner in ["stipple", *others]}
    for _ in range(args.rounds):
        times["stipple"].append(json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)["ms_per_step"])
        for runner, run in others.items():
            times[runner].append(median_ms(run, args.steps))
    medians = {runner: statistics.median(ms) for runner, ms in times.items()}
    best = min(others, key=medians.__getitem__)
    ratios, ratio = [theirs / ours for theirs, ours in zip(times[best], times["stipple"], strict=True)], medians[best] / medians["stipple"]
    row = "  ".join(f"{runner} {ms:.4g} ms" for runner, ms in medians.items())
    print(f"{name}: {row}  {ratio:.2f}x ({min(ratios):.2f} to {max(ratios):.2f})", flush=True)
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("stipple", help="the binary")
    parser.add_argument("settings", nargs="*", help="further key=value settings for Stipple")
    parser.add_argument("--networks", type=lambda text: text.split(","), default=list(PREDICTORS))
    parser.add_argument("--exports", type=Path, help="a folder in which to keep the exported networks for another run")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--steps", type=int, default=5)
    args = parser.parse_intermixed_args()

    print(f"ONNX Runtime {onnxruntime.__version__}, OpenVINO {openvino.__version__}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        args.exports = args.exports or Path(scratch)
        ratios = [compare(name, Path(scratch), args) for name in args.networks]
    print(f"geometric mean: {statistics.geometric_mean(ratios):.2f}x")


if __name__ == "__main__":
    main()
