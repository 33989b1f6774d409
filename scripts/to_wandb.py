"""Copies a Stipple run to Weights & Biases: its config, and the metrics and images in its event files.

Needs: pip install wandb tensorboard pillow pyyaml
"""

import argparse
import io
import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import wandb
import yaml
from PIL import Image
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader


class Events:
    """A run's summaries, as a sequence that only ever grows, however often the run resumes."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.loaders: dict[Path, LegacyEventFileLoader] = {}
        self.latest: dict[str, int] = {}
        # Files before the last start from scratch belong to an attempt that left no checkpoint.
        self.first = max(filter(starts_afresh, self.files()), default=folder)

    def files(self) -> list[Path]:
        return sorted(self.folder.glob("events.out.tfevents.*"))

    def news(self) -> Iterator[tuple[int, list[Any]]]:
        """Gives steps with their values, except for those that a run repeats after a crash."""
        for path in self.files():
            if path >= self.first and path not in self.loaders:
                self.loaders[path] = LegacyEventFileLoader(str(path))
        for loader in self.loaders.values():
            for event in loader.Load():
                if values := [v for v in event.summary.value if event.step > self.latest.get(v.tag, -1)]:
                    self.latest.update((v.tag, event.step) for v in values)
                    yield event.step, values


def starts_afresh(path: Path) -> bool:
    starts = (event.step for event in LegacyEventFileLoader(str(path)).Load() if event.HasField("session_log"))
    return next(starts, None) == 0


def convert(value: Any) -> wandb.Image | float:  # noqa: ANN401
    if value.HasField("image"):
        return wandb.Image(Image.open(io.BytesIO(value.image.encoded_image_string)))
    return float(value.simple_value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a run folder")
    parser.add_argument("--project", help="the project in W&B; also set by WANDB_PROJECT")
    parser.add_argument("--follow", action="store_true", help="go on until the run stops")
    args = parser.parse_args()
    if not (args.run / "run.json").is_file():
        parser.error(f"{args.run} has no run.json: give the --out of a stipple train that has started")

    def status() -> dict[str, Any]:
        return dict(json.loads((args.run / "run.json").read_text(encoding="utf-8")))

    config = yaml.safe_load((args.run / "config.yaml").read_text(encoding="utf-8"))
    if not config["log"]["tensorboard"]:
        parser.error(f"{args.run} writes no event files: train it with log.tensorboard=true")

    identity, events = status()["id"], Events(args.run)
    with wandb.init(id=identity, resume="allow", name=args.run.resolve().name, project=args.project) as run:
        run.config.update(config, allow_val_change=True)  # type: ignore[no-untyped-call]
        run.define_metric("*", step_metric="global_step")
        # W&B's own step counts the summaries, so a resumed run says how many it has.
        known, count = run.step, 0
        while (now := status())["id"] == identity:
            before = count
            for step, values in events.news():
                if count >= known:
                    run.log({"global_step": step} | {v.tag: convert(v) for v in values}, step=count, commit=True)
                count += 1
            if count > before:
                print(f"copied up to step {max(events.latest.values())}", flush=True)
            if not args.follow or now["state"] != "running":
                break
            time.sleep(2)


if __name__ == "__main__":
    main()
