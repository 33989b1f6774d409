"""Times `stipple bench` and PyTorch in turns, and prints their ratio.

    python reference/bench.py ./stipple [--workloads A,B|all|imported] [--memory|--importer] [--threads N,M] [--rounds N] [key=value...]

PyTorch is channels-last with fused AdamW, and the ratio is against the fastest of its modes: eager, compiled and, on a CPU,
eager with glibc keeping freed memory ("tuned", which compiled has too). With --memory it is the one whose process peaks lower.
With --importer the peer is Stipple's own `unet`, against that network's export.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch

from benchmarks.imported import NETWORKS, UNET, export
from benchmarks.peer import DTYPES, KEEP_MEMORY, Peer, Setup
from benchmarks.workloads import BUILT_IN, WORKLOADS


def batch_of(workload: str, args: argparse.Namespace) -> int:
    return int(args.scale * WORKLOADS[workload.removeprefix("imported_")].batch)


def start_peers(workload: str, args: argparse.Namespace) -> dict[str, Peer]:
    setup = Setup(workload, batch_of(workload, args), args.device, args.precision, max(args.threads))
    tuned = KEEP_MEMORY if args.device == "cpu" and not args.memory else {}
    peers = {"eager": Peer(setup, {})}
    if tuned:
        peers["tuned"] = Peer(setup, tuned)
    if not args.eager_only:
        peers["compiled"] = Peer(setup._replace(compiled=True), tuned)
    return peers


def await_peers(workload: str, peers: dict[str, Peer], deadline: float) -> dict[str, Peer]:
    ready = {name: peer for name, peer in peers.items() if peer.ready(deadline)}
    for name in peers.keys() - ready.keys():
        print(f"{workload}: {name} PyTorch failed, or was not ready within --patience", flush=True)
    return ready


def stipple(workload: str, threads: int, args: argparse.Namespace) -> dict[str, Any]:
    network = (NETWORKS | {"imported_unet": UNET}).get(workload)
    what = export(network, args.exports / f"{workload}.pt2") if network else workload
    command = [args.stipple, "bench", what, "--json", f"threads={threads}", f"train.steps={args.steps}", f"train.batch={batch_of(workload, args)}"]
    command += [f"device={args.device}", f"precision={args.precision}"]
    if args.device != "cpu":
        command.append("tf32=true")  # as the plan sets it, and as PyTorch's convolutions have it
    return dict(json.loads(subprocess.run(command + args.settings, check=True, stdout=subprocess.PIPE).stdout))


def compare_speed(workload: str, peers: dict[str, Peer], threads: int, args: argparse.Namespace) -> float:
    """Prints a row of median times, and returns how many times as fast Stipple is."""
    times: dict[str, list[float]] = {name: [] for name in ["stipple", *peers]}
    for _ in range(args.rounds):
        result = stipple(workload, threads, args)
        times["stipple"].append(result["ms_per_step"])
        for name, peer in peers.items():
            times[name].append(peer.median_ms(threads, args.steps))

    medians = {name: statistics.median(ms) for name, ms in times.items()}
    best = min(peers, key=medians.__getitem__)
    ratios = [theirs / ours for theirs, ours in zip(times[best], times["stipple"], strict=True)]
    ratio, rate = medians[best] / medians["stipple"], 1000 * result["gflop_per_step"] / medians["stipple"]
    row = "  ".join(f"{name} {ms:.4g} ms" for name, ms in medians.items())
    print(f"{workload}: {row}  {ratio:.2f}x ({min(ratios):.2f} to {max(ratios):.2f})  {rate:.0f} GFLOP/s on {result['engine']}", flush=True)
    return ratio


def compare_importer(args: argparse.Namespace) -> None:
    rounds = [[stipple(workload, max(args.threads), args)["ms_per_step"] for workload in ("unet", "imported_unet")] for _ in range(args.rounds)]
    built_in, imported = map(statistics.median, zip(*rounds, strict=True))
    ratios = [b / a for a, b in rounds]
    print(
        f"unet: built in {built_in:.0f} ms  imported {imported:.0f} ms  {imported / built_in:.2f}x the time ({min(ratios):.2f} to {max(ratios):.2f})"
    )


def compare_memory(workload: str, peers: dict[str, Peer], threads: int, args: argparse.Namespace) -> float:
    """Prints a row of peaks, less 16 bytes for each parameter, and returns Stipple's share of the peer's."""
    state = 16 * sum(p.numel() for model in WORKLOADS[workload].build(1)[0] for p in model.parameters()) / 2**20
    peaks = {}
    for name, peer in peers.items():
        peer.median_ms(threads, args.steps)
        peaks[name] = peer.peak_megabytes() - state
    ours: float = stipple(workload, threads, args)["peak_rss_mb"] - state
    share: float = ours / min(peaks.values())
    row = "  ".join(f"{name} {size:.0f} MB" for name, size in {"stipple": ours, **peaks}.items())
    print(f"{workload}: beyond {state:.0f} MB of parameters and their state: {row}  {share:.2f}x", flush=True)
    return share


def compare(workloads: list[str], args: argparse.Namespace, ratios: dict[int, list[float]]) -> None:
    """Prepares the workloads' peers at once, and times nothing until all are idle."""
    deadline = time.monotonic() + args.patience
    started = {workload: start_peers(workload, args) for workload in workloads}
    try:
        if args.device != "cpu":  # Stipple compiles its kernels once, too
            with ThreadPoolExecutor() as pool:
                list(pool.map(lambda workload: stipple(workload, max(args.threads), args), workloads))
        ready = {workload: await_peers(workload, peers, deadline) for workload, peers in started.items()}
        for workload, peers in ready.items():
            for threads in args.threads if peers else []:
                ratios[threads].append((compare_memory if args.memory else compare_speed)(workload, peers, threads, args))
    finally:
        for peers in started.values():
            for peer in peers.values():
                peer.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("stipple", help="the binary")
    parser.add_argument("settings", nargs="*", help="further key=value settings for Stipple")
    parser.add_argument("--workloads", default="unet", help=f"all (the built-in ones), imported, or some of {','.join(WORKLOADS)}")
    parser.add_argument("--importer", action="store_true", help="compare the imported form of unet with the built-in one")
    parser.add_argument("--exports", type=Path, help="a folder in which to keep the exported networks for another run")
    parser.add_argument("--memory", action="store_true", help="compare peak memory, not speed (Linux)")
    parser.add_argument("--threads", type=lambda text: [int(n) for n in text.split(",")], default=[len(os.sched_getaffinity(0))])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--steps", type=int, default=5)
    parser.add_argument("--scale", type=int, default=1, help="multiply each workload's batch size")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", default="fp32", choices=DTYPES)
    parser.add_argument("--eager-only", action="store_true", help="leave out torch.compile, which needs a C++ compiler")
    parser.add_argument("--together", action="store_true", help="prepare all workloads at once, which takes more memory and less time")
    parser.add_argument("--patience", type=float, default=3600, help="the seconds that PyTorch has to compile")
    args = parser.parse_intermixed_args()
    workloads = {"all": list(BUILT_IN), "imported": list(NETWORKS)}.get(args.workloads) or args.workloads.split(",")
    if unknown := set(workloads) - set(WORKLOADS):
        parser.error(f"there is no workload {unknown.pop()}")

    print(f"PyTorch {torch.__version__}, {args.precision}, {args.scale} times the batch", flush=True)
    ratios: dict[int, list[float]] = {threads: [] for threads in args.threads}
    with tempfile.TemporaryDirectory() as scratch:
        args.exports = args.exports or Path(scratch)
        if args.importer:
            compare_importer(args)
            return
        for some in [workloads] if args.together else [[workload] for workload in workloads]:
            compare(some, args, ratios)
    for threads, found in ratios.items():
        if len(found) < len(workloads):
            raise SystemExit("some workloads have no result")
        if len(found) > 1:
            print(f"geometric mean, threads: {threads}: {statistics.geometric_mean(found):.2f}x")


if __name__ == "__main__":
    main()
