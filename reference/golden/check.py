"""Checks that the committed golden files are what their scripts give. It changes nothing in the checkout.

python -m golden.check                  runs every script
python -m golden.check depth tasks      runs those
python -m golden.check --turn 0x1a2b3c  runs one share of them, which the number picks
"""

import argparse
import json
import os
import pickle
import pkgutil
import subprocess
import sys
import tempfile
import types
import zipfile
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor, nn

from testutil.files import CHECKOUT

SHARES = 5
# Of an array's largest value. Libraries round differently on each kind of CPU.
TOLERANCE = 1e-5
# Ten updates of Adam in float32 magnify that rounding, to about 2e-4.
TOLERANCES = {"unet.json": 1e-3}
# What is left of terms that cancel in float64.
ZERO = 1e-12

# These oracles write test files too: each one's arguments, in which {} stands for its folder.
WRITERS = {
    "exchange_fields": ("internal/format/imageio/testdata/fields", ["write", "{}"]),
    "exchange_slides": ("internal/format/imageio/testdata/slides", ["write", "{}"]),
    "write_hdf5": ("internal/format/hdf5/testdata", ["{}", "0"]),
}
# An export differs from one writing to the next, so imported's files cannot be compared. The tests export other networks afresh.
UNCHECKED = ("check", "imported")
SCRIPTS = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]) if module.name not in UNCHECKED] + list(WRITERS)


def run(script: str, out: Path) -> None:
    command = [f"golden.{script}"]
    if script in WRITERS:
        folder, arguments = WRITERS[script]
        (out / folder).mkdir(parents=True)
        command = [f"oracles.{script}", *(argument.format(out / folder) for argument in arguments)]
    subprocess.run([sys.executable, "-m", *command], check=True, cwd=CHECKOUT / "reference", env=os.environ | {"STIPPLE_GOLDEN_OUT": str(out)})


class Unpickler(pickle.Unpickler):
    """Finds the classes that golden.weights pickled as a script."""

    def find_class(self, module: str, name: str) -> object:
        return super().find_class("golden.weights" if module == "__main__" else module, name)


def load(path: Path) -> object:
    """Reads what a file means, without what changes from one writing to the next."""
    if path.suffix == ".json":
        return json.loads(path.read_text())
    if path.suffix == ".safetensors":
        with safe_open(path, "pt") as file:
            return {"metadata": file.metadata()} | {name: file.get_tensor(name) for name in file.keys()}
    if path.suffix == ".zip":  # HDF5 files record when they were written, so their list of contents stands for them
        with zipfile.ZipFile(path) as archive:
            return {"names": archive.namelist(), "cases": json.loads(archive.read("cases.json"))}
    if path.parent.name == "good":  # torch.save names storages by their addresses
        module = types.SimpleNamespace(__name__="pickle", Unpickler=Unpickler, load=pickle.load)
        return torch.load(path, pickle_module=module, weights_only=False)
    return path.read_bytes()


def differences(new: Any, old: Any, where: str, tolerance: float) -> list[str]:  # noqa: ANN401
    if type(new) is not type(old):
        return [f"{where} is of type {type(new).__name__}, and was {type(old).__name__}"]
    if isinstance(new, nn.Module):
        return differences(new.state_dict(), old.state_dict(), where, tolerance)
    if isinstance(new, dict):
        if new.keys() != old.keys():
            return [f"{where} has gained or lost {sorted(new.keys() ^ old.keys())}"]
        return [line for key in new for line in differences(new[key], old[key], f"{where} {key}", tolerance)]
    if isinstance(new, float) or (isinstance(new, list) and all(isinstance(x, float) for x in new + old)):
        return differences(torch.tensor(new, dtype=torch.float64), torch.tensor(old, dtype=torch.float64), where, tolerance)
    if isinstance(new, list):
        return differences(dict(enumerate(new)), dict(enumerate(old)), where, tolerance)
    if isinstance(new, Tensor):
        if (new.shape, new.dtype) != (old.shape, old.dtype):
            return [f"{where} is {list(new.shape)} of {new.dtype}, and was {list(old.shape)} of {old.dtype}"]
        new, old = new.detach().double(), old.detach().double()
        scale = float(old.nan_to_num(0, 0, 0).abs().max()) if old.numel() else 0
        close = torch.allclose(new, old, rtol=0, atol=tolerance * scale + ZERO, equal_nan=True)
        return [] if close else [f"{where} differs by up to {(new - old).abs().max():.2g}, among values of up to {scale:.2g}"]
    return [] if repr(new) == repr(old) else [f"{where} differs"]


def check(script: str) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        run(script, Path(folder))
        files = [path.relative_to(folder) for path in sorted(Path(folder).rglob("*")) if path.is_file()]
        problems = [] if files else ["it wrote no file"]
        for file in files:
            if (CHECKOUT / file).exists():
                problems += differences(load(folder / file), load(CHECKOUT / file), str(file), TOLERANCES.get(file.name, TOLERANCE))
            else:
                problems.append(f"{file} is not in the checkout")
        return problems


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scripts", nargs="*", help=f"some of {', '.join(SCRIPTS)}")
    parser.add_argument("--turn", type=lambda text: int(text, 0), help=f"any number, such as a commit's hash; {SHARES} in a row cover every script")
    args = parser.parse_args()
    if unknown := set(args.scripts) - set(SCRIPTS):
        parser.error(f"there is no script {unknown.pop()}")
    scripts = args.scripts or SCRIPTS
    if args.turn is not None:
        scripts = scripts[args.turn % SHARES :: SHARES]
    stale = []
    for script in scripts:
        problems = check(script)
        print(f"{script}: {'stale' if problems else 'current'}", *problems[:10], sep="\n  ", flush=True)
        if problems:
            stale.append(script)
    if stale:
        sys.exit(f"run these scripts again, and commit what they write: {', '.join(stale)}")


if __name__ == "__main__":
    main()
