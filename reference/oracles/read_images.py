"""Reads files with Pillow, tifffile, NumPy and nibabel, for the Go readers to be compared with.

    python -m oracles.read_images OUT [FOLDER...]

It writes files of many kinds to OUT. For each of those, and each in the folders, it writes the
values to OUT as raw float64, row-major and channels-last, and prints a JSON list that describes them.
"""

import gzip
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
import png
import tifffile
from numpy.typing import NDArray
from PIL import Image, ImageOps

Array = NDArray[Any]
Found = tuple[Path, Array, Array | None]  # with an affine


def read_png(path: Path) -> Array:
    """Pillow cuts 16-bit colour to 8 bits and scales small depths, so pypng reads these."""
    width, height, rows, _ = png.Reader(filename=str(path)).read()
    return np.array([list(row) for row in rows]).reshape(height, width, -1)


def read_tiff(path: Path) -> Array:
    with tifffile.TiffFile(path) as file:
        series = file.series[0]
        values, channel_axis = series.asarray(), max(series.axes.find("S"), series.axes.find("C"))
    return np.moveaxis(values, channel_axis, -1) if channel_axis >= 0 else values[..., None]


def read_volume(path: Path) -> Found:
    image: Any = nibabel.load(path)
    if path.suffix == ".hdr" and not path.with_suffix(".img").exists():
        stored = np.frombuffer(gzip.decompress(path.with_suffix(".img.gz").read_bytes()), image.get_data_dtype())
        values = stored.reshape(image.shape, order="F")
    else:
        values = image.get_fdata()
    return path, values.reshape(*values.shape[:3], -1, order="F").transpose(2, 1, 0, 3), image.affine


def read(path: Path) -> Found | None:
    if path.name.endswith((".nii", ".nii.gz", ".hdr", ".mgh", ".mgz")):
        return read_volume(path)
    if path.suffix in (".jpg", ".ppm", ".pgm"):
        return path, np.atleast_3d(np.array(ImageOps.exif_transpose(Image.open(path)))), None
    reader = {".png": read_png, ".tif": read_tiff, ".tiff": read_tiff}.get(path.suffix)
    return (path, reader(path), None) if reader else None


def write_tiffs(out: Path, random: np.random.Generator) -> None:
    for i in range(120):
        dtype = np.dtype(random.choice(["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]))
        samples, planar, pages = int(random.choice([1, 3, 5])), bool(random.integers(2)), [3] * int(random.integers(2))
        compression = [None, "lzw", "zlib", "packbits"][i % 4]
        space = list(random.integers(6, 40, 2))
        shape = pages + (space if samples == 1 else [samples, *space] if planar else [*space, samples])
        options: dict[str, Any] = {"tile": (16, 32)} if random.integers(2) else {"rowsperstrip": 7}
        if samples > 1:
            options["planarconfig"] = "separate" if planar else "contig"
        options |= {"byteorder": str(random.choice(["<", ">"])), "bigtiff": i % 3 == 0, "compression": compression}
        options["predictor"] = compression in ("lzw", "zlib") and (dtype.itemsize < 8 or dtype.kind == "f") and bool(random.integers(2))
        values = random.normal(0, 50, shape) if dtype.kind == "f" else np.frombuffer(random.bytes(8 * np.prod(shape)), dtype)[: np.prod(shape)]
        tifffile.imwrite(out / f"random{i}.tif", values.astype(dtype).reshape(shape), photometric="minisblack", **options)
    for bits in (2, 4, 12):
        packed = random.integers(1 << bits, size=(9, 13)).astype("u1" if bits < 8 else "u2")
        tifffile.imwrite(out / f"bits{bits}.tif", packed, bitspersample=bits)
    stack = random.integers(9000, size=(4, 2, 9, 13)).astype("u2")
    tifffile.imwrite(out / "imagej-stack.tif", stack, imagej=True, metadata={"axes": "ZCYX"})
    tifffile.imwrite(out / "imagej-channels.tif", stack[0], imagej=True, metadata={"axes": "CYX"})
    tifffile.imwrite(out / "channels.ome.tif", stack[0], ome=True, metadata={"axes": "CYX"})


def write_photos(out: Path) -> None:
    y, x = np.mgrid[:40, :56]
    smooth = Image.fromarray(np.dstack([4 * x, 6 * y, 250 - 2 * x - 2 * y]).astype("u1"))
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[274] = orientation
        smooth.save(out / f"turned{orientation}.jpg", exif=exif, quality=95, subsampling=0, progressive=orientation % 2)
    smooth.convert("L").save(out / "grey.jpg")
    smooth.save(out / "jpeg-rgb.tif", compression="jpeg")
    tifffile.imwrite(out / "jpeg-tiles.tif", np.array(smooth), compression="jpeg", tile=(16, 32), subsampling=(1, 1))
    smooth.save(out / "colour.ppm")
    Image.fromarray((1000 * x + y).astype("u2")).save(out / "deep.pgm")
    (out / "text.pgm").write_text("P2 # by hand\n3 2\n255\n0 1 2\n100 200 255\n")


def write_volumes(out: Path, random: np.random.Generator) -> None:
    kinds: list[tuple[Any, str]] = [
        (nibabel.Nifti1Image, ".nii"),
        (nibabel.Nifti2Image, ".nii.gz"),
        (nibabel.Nifti1Pair, ".hdr"),
        (nibabel.MGHImage, ".mgz"),
        (nibabel.MGHImage, ".mgh"),
        (nibabel.AnalyzeImage, ".hdr"),
    ]
    for i in range(36):
        kind, extension = kinds[i % len(kinds)]
        affine = np.eye(4)
        affine[:3] = np.c_[
            np.linalg.qr(random.normal(size=(3, 3)))[0] * random.uniform(0.5, 3, 3) * [1, 1, (-1) ** (i // 12)], random.normal(0, 50, 3)
        ]
        image = kind(random.normal(100, 30, (5, 6, 7, 2)[: 3 + i // 18]).astype("f4"), affine)
        if hasattr(image, "set_qform") and i // 6 % 2:
            image.set_qform(affine, 1)
            image.set_sform(None, 0)
            image.set_data_dtype("i2")  # which needs a slope
        nibabel.save(image, out / f"volume{i}{extension}")


def write_arrays(out: Path, random: np.random.Generator) -> Iterator[Found]:
    for i, dtype in enumerate(["?", "u1", ">i2", "<u4", "i8", "f2", ">f4", "f8"]):
        image, volume = random.integers(2 if dtype == "?" else 99, size=(7, 9, 3)).astype(dtype), random.normal(size=(5, 6, 7, 2))
        for name, stored, meant in [
            ("grey", image[..., 0], image[..., :1]),
            ("colour", image, image),
            ("planes", np.moveaxis(image, -1, 0), image),
            ("volume", volume[..., 0], volume[..., :1]),
            ("modalities", np.moveaxis(volume, -1, 0), volume),
        ]:
            np.save(out / f"{name}{i}.npy", np.array(stored, order="F" if i % 2 else "C"))
            yield out / f"{name}{i}.npy", meant, None
        np.savez_compressed(out / f"archive{i}.npz", image=image)
        yield out / f"archive{i}.npz", image, None


def main() -> None:
    out, random = Path(sys.argv[1]), np.random.default_rng(0)
    write_tiffs(out, random)
    write_photos(out)
    write_volumes(out, random)
    found = [read(path) for folder in sys.argv[1:] for path in sorted(Path(folder).rglob("*"))]
    cases = []
    for i, (path, values, affine) in enumerate([*filter(None, found), *write_arrays(out, random)]):
        values.astype("<f8").tofile(out / f"{i}.values")
        cases.append(
            {"path": str(path), "values": str(out / f"{i}.values"), "shape": values.shape, "affine": [] if affine is None else affine.tolist()}
        )
    json.dump(cases, sys.stdout)


if __name__ == "__main__":
    main()
