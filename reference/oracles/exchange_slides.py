"""Exchanges slides and stacks with tifffile and NumPy.

    python -m oracles.exchange_slides write OUT     writes internal/format/imageio/testdata/slides
    python -m oracles.exchange_slides read FILE...  prints each TIFF's type, shape and SHA-256

Channel c of a pixel is x + y + 40c, where x and y count the pixels of its own level.
"""

import hashlib
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from numpy.typing import NDArray

Array = NDArray[Any]
TILE = 32


def ramp(width: int = 100, height: int = 70, channels: int = 3) -> Array:
    y, x, c = np.indices((height, width, channels))
    return np.asarray((x + y + 40 * c).astype("u1").squeeze())


def segments(jpeg: bytes) -> Iterator[tuple[int, bytes]]:
    """Each marker between the start and the scan, and then all the rest."""
    at = 2
    while jpeg[at + 1] != 0xDA:
        end = at + 2 + struct.unpack_from(">H", jpeg, at + 2)[0]
        yield jpeg[at + 1], jpeg[at:end]
        at = end
    yield 0xDA, jpeg[at:]


def aperio_tile(values: Array) -> tuple[bytes, bytes]:
    """Shared tables, and a tile with nothing to say that it is RGB: no JFIF or Adobe marker, and components 0, 1 and 2."""
    padded = np.pad(values, [(0, TILE - values.shape[0]), (0, TILE - values.shape[1]), (0, 0)], "edge")
    tables, tile = b"\xff\xd8", b"\xff\xd8"
    for marker, segment in segments(bytes(imagecodecs.jpeg8_encode(padded, 95, colorspace="rgb", outcolorspace="rgb", optimize=False))):
        if marker in (0xDB, 0xC4):
            tables += segment
        elif marker in (0xC0, 0xDA):
            renamed, (first, step) = bytearray(segment), {0xC0: (10, 3), 0xDA: (5, 2)}[marker]
            renamed[first : first + 3 * step : step] = range(3)
            tile += renamed
    return tables + b"\xff\xd9", tile


def aperio(path: Path) -> None:
    with tifffile.TiffWriter(path) as file:
        for level in (ramp(), ramp(25, 17)):
            tables, tiles = zip(
                *(aperio_tile(level[y : y + TILE, x : x + TILE]) for y, x in np.ndindex(level.shape[:2]) if y % TILE == x % TILE == 0), strict=True
            )
            options: dict[str, Any] = {
                "compression": "jpeg",
                "compressionargs": {"outcolorspace": "rgb"},
                "subsampling": (1, 1),
                "jpegtables": tables[0],
            }
            description = "Aperio Image Library\r\n100x70 JPEG/RGB Q=95|AppMag = 20|MPP = 0.4990"
            file.write(
                iter(tiles), shape=level.shape, dtype="u1", tile=(TILE, TILE), photometric="rgb", description=description, metadata=None, **options
            )
            file.write(0 * ramp(50, 35), compression="zlib", metadata=None)  # a thumbnail, and then a label
        file.write(0 * ramp(20, 20), tile=(TILE, TILE), compression="zlib", metadata=None)
    with tifffile.TiffFile(path) as written:
        assert written.is_svs and np.abs(written.pages[0].asarray().astype(int) - ramp()).max() <= 4


def write(out: Path) -> None:
    aperio(out / "aperio.svs")
    with tifffile.TiffWriter(out / "pyramid.ome.tif", bigtiff=True, byteorder=">") as file:
        options: dict[str, Any] = {"tile": (16, 48), "compression": "zlib", "predictor": True}
        file.write(ramp().astype("u2"), subifds=2, metadata={"UUID": "0"}, **options)
        for size in ((50, 35), (25, 18)):
            file.write(ramp(*size).astype("u2"), subfiletype=1, **options)
    tifffile.imwrite(out / "luma.tif", ramp(96, 64), tile=(TILE, TILE), compression="jpeg", compressionargs={"level": 95})
    tifffile.imwrite(out / "strips.tif", ramp(), rowsperstrip=16, compression="lzw", predictor=True)
    tifffile.imwrite(out / "plain.tif", ramp(20, 14).transpose(2, 0, 1), photometric="rgb", planarconfig="separate", rowsperstrip=5)
    np.save(out / "masks.npy", np.arange(3 * 2 * 4 * 6, dtype="f8").reshape(3, 2, 4, 6))
    np.save(out / "grey.npy", np.arange(3 * 2 * 4, dtype=">u2").reshape(3, 2, 4))
    np.save(out / "types.npy", np.array(["Breast", "Bile-duct", "Schilddrüse"]))
    np.save(out / "bytes.npy", np.array([text.encode() for text in ("Breast", "Bile-duct", "Schilddrüse")]))


def main() -> None:
    if sys.argv[1] == "write":
        write(Path(sys.argv[2]))
        return
    for path in sys.argv[2:]:
        values = tifffile.imread(path)
        print(values.dtype, *values.shape, hashlib.sha256(values.tobytes()).hexdigest())


if __name__ == "__main__":
    main()
