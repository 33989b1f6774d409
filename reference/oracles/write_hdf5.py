"""Writes HDF5 files with h5py, for the Go reader to be compared with.

    python -m oracles.write_hdf5 OUT COUNT

OUT/files.zip gets a file for each feature, some that must be refused, and COUNT random ones. Its cases.json says what
h5py reads from each. internal/format/hdf5/testdata has the archive for a COUNT of 0.
"""

import hashlib
import json
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import h5py  # type: ignore[import-untyped]
import numpy as np

Writer = Callable[[Any], object]  # fills an open file
RAMP = np.arange(7 * 9, dtype="f4").reshape(7, 9) - 20.5


def ramp(**options: object) -> Writer:
    return lambda file: file.create_dataset("values", data=RAMP, **options)


def partly(shape: tuple[int, ...], **options: object) -> Writer:
    def write(file: h5py.File) -> None:
        file.create_dataset("values", shape, "i2", fillvalue=-7, **options)[-2:, 1:3] = 300

    return write


def properties(*calls: tuple[Any, ...]) -> object:
    """Settings of a data set that h5py has no keyword for."""
    settings = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    for name, *args in calls:
        getattr(settings, name)(*args)
    return settings


def annotated(file: h5py.File) -> None:
    """Attributes push some messages of both objects into continuation blocks."""
    values = file.create_group("outer", track_order=True).create_dataset("größe", data=RAMP, track_times=True, track_order=True)
    for i in range(7):
        file.attrs[f"note{i}"] = values.attrs[f"note{i}"] = np.arange(20)


def filter_skipped(file: h5py.File) -> None:
    values = file.create_dataset("values", (14, 9), "f4", chunks=(7, 9), shuffle=True, compression="gzip")
    values.id.write_direct_chunk((0, 0), RAMP.tobytes(), filter_mask=0b11)
    values.id.write_direct_chunk((7, 0), zlib.compress(RAMP.tobytes()), filter_mask=0b01)


def shrunk(file: h5py.File) -> None:
    file.create_dataset("values", data=RAMP, chunks=(2, 4), maxshape=(20, 30)).resize((5, 6))


def brain_float(file: h5py.File) -> None:
    kind = h5py.h5t.IEEE_F32LE.copy()
    kind.set_fields(15, 7, 8, 0, 7)
    kind.set_size(2)
    h5py.h5d.create(file.id, b"values", kind, h5py.h5s.create_simple((2, 2)))


def named_type(file: h5py.File) -> None:
    file["type"] = np.dtype("f4")
    file.create_dataset("values", data=RAMP, dtype=file["type"])
    del file["type"]


READABLE: dict[str, Writer] = {
    "contiguous": ramp(),
    "half": ramp(dtype=">f2", compression="gzip", compression_opts=5),
    "compact": ramp(dtype="f8", dcpl=properties(("set_layout", h5py.h5d.COMPACT))),
    "single": ramp(chunks=(7, 9)),
    "implicit": ramp(dcpl=properties(("set_chunk", (3, 4)), ("set_alloc_time", h5py.h5d.ALLOC_TIME_EARLY))),
    "filtered": ramp(dtype=">i4", chunks=(3, 4), shuffle=True, compression="gzip", fletcher32=True),
    "checksum-first": ramp(dtype="f8", dcpl=properties(("set_chunk", (3, 4)), ("set_fletcher32",), ("set_shuffle",), ("set_deflate", 1))),
    "odd-checksum": ramp(dtype="i1", chunks=(3, 3), fletcher32=True),
    "deep-tree": lambda file: file.create_dataset("values", data=np.arange(70, dtype="u1").reshape(2, 5, 7), chunks=(1, 1, 1)),
    "paged": partly((50, 44), chunks=(1, 1)),
    "sparse": partly((9, 9), chunks=(2, 2), compression="gzip"),
    "unwritten": lambda file: file.create_dataset("values", (3, 4), "f4", fillvalue=np.nan),
    "unwritten-chunks": lambda file: file.create_dataset("values", (3, 4), "u8", chunks=(2, 2)),
    "annotated": annotated,
    "filter-skipped": filter_skipped,
    "shrunk": shrunk,
}

REFUSED: dict[str, tuple[Writer, str]] = {
    "empty": (lambda file: None, "no data set"),
    "two": (lambda file: file.update(a=RAMP, b=RAMP), '"a", "b"'),
    "many": (lambda file: file.update({f"a{i}": [1] for i in range(12)}), "one data set"),
    "soft-link": (lambda file: file.update(a=h5py.SoftLink("/b")), "not followed"),
    "external-link": (lambda file: file.update(a=h5py.ExternalLink("other.h5", "/b")), "not followed"),
    "loop": (lambda file: file.update(a=file["/"]), "loop"),
    "external": (lambda file: file.create_dataset("a", (2, 2), "f4", external="other.raw"), "other files"),
    "virtual": (lambda file: file.create_virtual_dataset("a", h5py.VirtualLayout((2, 2), "f4")), "virtual"),
    "text": (lambda file: file.update(a=[b"text"]), "integers or floats"),
    "scalar": (lambda file: file.update(a=1.5), "one axis"),
    "huge": (lambda file: file.create_dataset("a", (1 << 30, 1 << 30), "f4", chunks=(2, 2)), "2 GB"),
    "lzf": (ramp(compression="lzf"), "LZF"),
    "brain-float": (brain_float, "16-bit number"),
    "named-type": (named_type, "named types"),
}


def random_array(random: np.random.Generator) -> Writer:
    rank = int(random.integers(1, 5))
    shape = random.integers(1, [3000, 90, 20, 10][rank - 1], rank)
    dtype = np.dtype(random.choice(["<", ">"]) + random.choice(["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]))
    values = np.frombuffer(random.bytes(shape.prod() * dtype.itemsize), dtype).reshape(shape)
    options: dict[str, Any] = {"fillvalue": [None, 5][random.integers(2)]}
    if random.integers(5):
        options["chunks"] = tuple(random.integers(1, 1 + np.minimum(shape, random.choice([2, 9, 3000]))))
        options["maxshape"] = tuple(shape + random.integers(4, size=rank) * random.integers(2))
        options |= {name: bool(random.integers(2)) for name in ("shuffle", "fletcher32", "compression")}
    start = int(random.integers(shape[0]) * random.integers(2))

    def write(file: h5py.File) -> None:
        file.create_dataset("values", tuple(shape), dtype, **options)[start:] = values[start:]

    return write


def narrow(path: Path, sizes: tuple[int, int], libver: int) -> h5py.File:
    """A file with addresses and lengths of unusual widths."""
    creation, access = h5py.h5p.create(h5py.h5p.FILE_CREATE), h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    creation.set_sizes(*sizes)
    access.set_libver_bounds(libver, h5py.h5f.LIBVER_LATEST)
    return h5py.File(h5py.h5f.create(bytes(path), fcpl=creation, fapl=access))


def files(path: Path, count: int) -> Iterator[tuple[str, h5py.File, Writer, str]]:
    """Yields a name, a new file at the path, what to put in it, and any error that it should give."""
    for libver in ("earliest", "latest"):
        for name, (write, error) in ({name: (write, "") for name, write in READABLE.items()} | REFUSED).items():
            yield f"{libver}-{name}", h5py.File(path, "w", libver=libver), write, error
        error = "unlimited axis" if libver == "latest" else ""
        yield f"{libver}-unlimited", h5py.File(path, "w", libver=libver), ramp(maxshape=(None, 9), chunks=(16, 4)), error
        for sizes in ((4, 8), (8, 4)):
            file = narrow(path, sizes, getattr(h5py.h5f, f"LIBVER_{libver.upper()}"))
            yield f"{libver}-sizes{sizes[0]}{sizes[1]}", file, READABLE["sparse"], ""
    for libver in ("v108", "v110"):
        yield f"{libver}-filtered", h5py.File(path, "w", libver=(libver, libver)), READABLE["filtered"], ""
    random = np.random.default_rng(0)
    for i in range(count):
        yield f"random{i}", h5py.File(path, "w", libver=["earliest", "v108", "v110", "latest"][i % 4]), random_array(random), ""


def read(path: Path) -> dict[str, object]:
    with h5py.File(path) as item:
        while isinstance(item, h5py.Group):
            (item,) = item.values()
        digest = hashlib.sha256(item[()].tobytes()).hexdigest()
        return {"name": item.name.split("/")[-1], "shape": item.shape, "type": item.dtype.str.replace("|", "<"), "digest": digest}


def main() -> None:
    cases = []
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(Path(sys.argv[1]) / "files.zip", "w") as archive:
        path = Path(folder) / "scratch.h5"
        for name, file, write, error in files(path, int(sys.argv[2])):
            with file:
                write(file)
            cases.append({"file": name, **({"error": error} if error else read(path))})
            archive.writestr(zipfile.ZipInfo(name), path.read_bytes(), zipfile.ZIP_DEFLATED)
        archive.writestr(zipfile.ZipInfo("cases.json"), json.dumps(cases), zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    main()
