"""`save FOLDER NAME...` exports networks of the zoo. `load FOLDER` loads each NAME.safetensors there back into its network."""

import sys
from pathlib import Path

import torch
from safetensors.torch import load_file

sys.path.insert(0, str(Path(__file__).parents[2] / "python"))

import stipple
from networks.zoo import CASES


def build(name: str) -> torch.nn.Module:
    torch.manual_seed(0)
    return CASES[name].build()


def save(folder: Path, names: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        net, case = build(name), CASES[name]
        stipple.save(net, tuple(torch.randn(case.shape) for _ in range(case.inputs)), folder / f"{name}.pt2", free_size=case.free_size)


def load(folder: Path) -> None:
    for path in sorted(folder.glob("*.safetensors")):
        net, state = build(path.stem), load_file(path)
        torch.testing.assert_close(state, dict(net.state_dict()), rtol=0, atol=0)
        net.load_state_dict(state, strict=True)


if __name__ == "__main__":
    torch.set_num_threads(1)
    if sys.argv[1] == "save":
        save(Path(sys.argv[2]), sys.argv[3:])
    else:
        load(Path(sys.argv[2]))
