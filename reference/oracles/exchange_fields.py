"""Exchanges disparity, flow and depth files with OpenCV, NumPy and h5py.

python -m oracles.exchange_fields write OUT     writes internal/format/imageio/testdata/fields, and cases.json with what they mean
python -m oracles.exchange_fields read FILE...  prints the values stored in each file, as a JSON list of lists of text
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import h5py  # type: ignore[import-untyped]
import numpy as np
from numpy.typing import NDArray
from PIL import Image

Array = NDArray[Any]
STEPS = np.arange(30).reshape(5, 6)
FLOW = np.stack([STEPS * 1.25 - 20, 3 - STEPS * 0.5], -1).astype("f4")


def gaps(values: Array, mark: float, where: Array = STEPS % 7 == 0) -> Array:
    marked = values.astype("f4")
    marked[where] = mark
    return marked


def spring(path: Path, name: str, values: Array) -> None:
    with h5py.File(path, "w") as file:
        file.create_dataset(name, data=values, compression="gzip", compression_opts=5)


def disparities(out: Path) -> Iterator[tuple[str, float, Array]]:
    """Yields each file's name, the scale to read it with, and its meaning."""
    cv2.imwrite(str(out / "disparity.pfm"), gaps(STEPS - 1.5, np.inf))
    yield "disparity.pfm", 0, gaps(gaps(STEPS - 1.5, np.inf), np.inf, STEPS == 1)
    (out / "big-endian.pfm").write_bytes(b"Pf\r\n6 5\r\n0.25 \r\n" + STEPS[::-1].astype(">f4").tobytes())
    yield "big-endian.pfm", 0, gaps(STEPS, np.inf, STEPS == 0)
    cv2.imwrite(str(out / "kitti.png"), (STEPS * 2001).astype("u2"))
    yield "kitti.png", 0, gaps(STEPS * 2001 / 256, np.inf, STEPS == 0)
    yield "kitti.png", 32, gaps(STEPS * 2001 / 32, np.inf, STEPS == 0)
    cv2.imwrite(str(out / "sintel.png"), np.stack([STEPS * 3, STEPS * 5, STEPS * 8], -1).astype("u1"))  # blue first
    yield "sintel.png", 0, STEPS * 8 * 4 + STEPS * 5 / 64 + STEPS * 3 / 16384
    grey = Image.fromarray((STEPS * 8).astype("u1"))
    for mode in ("L", "RGB", "RGBA", "P"):
        (grey.quantize() if mode == "P" else grey.convert(mode)).save(out / f"scaled-{mode.lower()}.png")
        yield f"scaled-{mode.lower()}.png", 4, gaps(STEPS * 2, np.inf, STEPS == 0)
    np.save(out / "booster.npy", gaps(STEPS + 0.5, 0))
    yield "booster.npy", 0, gaps(STEPS + 0.5, np.inf)
    spring(out / "spring.dsp5", "disparity", gaps(STEPS / 2, np.nan, STEPS == 9).astype("f2"))
    yield "spring.dsp5", 0, gaps(STEPS / 2, np.inf, STEPS == 9)


def flows(out: Path) -> Iterator[tuple[str, float, Array]]:
    half_known = FLOW.copy()
    half_known[STEPS % 7 == 0, 1] = -1.666e9
    cv2.writeOpticalFlow(str(out / "flow.flo"), half_known)
    cv2.imwrite(str(out / "flow.pfm"), np.dstack([gaps(FLOW, np.nan), 0 * STEPS]).astype("f4")[..., ::-1])
    cv2.imwrite(str(out / "flow.png"), np.dstack([FLOW * 64 + 32768, STEPS % 7 > 0]).astype("u2")[..., ::-1])
    np.save(out / "flow.npy", gaps(FLOW, np.nan))
    np.save(out / "planes.npy", gaps(FLOW, np.inf).transpose(2, 0, 1).astype("f8", order="C"))
    spring(out / "spring.flo5", "flow", gaps(FLOW, np.nan))
    for name in ("flow.flo", "flow.pfm", "flow.png", "flow.npy", "planes.npy", "spring.flo5"):
        yield name, 0, gaps(FLOW, np.inf)


def depths(out: Path) -> Iterator[tuple[str, float, Array]]:
    cv2.imwrite(str(out / "near.png"), STEPS.astype("u2"))
    yield "near.png", 0, gaps(STEPS / 256, np.inf, STEPS == 0)
    yield "kitti.png", 5000, gaps(STEPS * 2001 / 5000, np.inf, STEPS == 0)
    yield "scaled-l.png", 255, gaps(STEPS * 8 / 255, np.inf, STEPS == 0)
    np.savez_compressed(out / "lidar.npz", velodyne_depth=gaps(STEPS, -1))
    np.savez(out / "predicted.npz", intrinsics=np.eye(3), depth=gaps(STEPS, 0)[None, None])
    for name in ("lidar.npz", "predicted.npz"):
        yield name, 0, gaps(STEPS, np.inf)


def texts(values: Array) -> list[str]:
    """JSON has no infinity."""
    return [str(v) for v in values.astype("f4").flatten()]


def read(path: str) -> Array:
    if path.endswith(".npy"):
        return np.asarray(np.load(path))
    if path.endswith(".flo"):
        return np.asarray(cv2.readOpticalFlow(path))
    values = np.asarray(cv2.imread(path, cv2.IMREAD_UNCHANGED))
    return values[..., ::-1] if values.ndim == 3 else values


def main() -> None:
    if sys.argv[1] == "read":
        print(json.dumps([texts(read(path)) for path in sys.argv[2:]]))
        return
    out = Path(sys.argv[2])
    kinds = {"disparity": disparities(out), "flow": flows(out), "depth": depths(out)}
    cases = [
        json.dumps({"file": name, "kind": kind, "scale": scale, "values": " ".join(texts(values))})
        for kind, files in kinds.items()
        for name, scale, values in files
    ]
    (out / "cases.json").write_text("[\n" + ",\n".join(cases) + "\n]\n")


if __name__ == "__main__":
    main()
