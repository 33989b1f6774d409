"""Prints, as JSON, the id, config and rows of the offline Weights & Biases run in a folder."""

import json
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from wandb.proto.wandb_internal_pb2 import Record  # type: ignore[attr-defined]


def records(log: bytes) -> Iterator[Record]:
    """Reads LevelDB's log format, in which a record is cut into pieces at the ends of blocks."""
    block, header, whole, last = 32768, 7, 1, 4
    at, pieces = header, b""
    while at + header <= len(log):
        _, length, kind = struct.unpack_from("<IHB", log, at)
        pieces += log[at + header : at + header + length]
        at += header + length
        if -at % block < header:
            at += -at % block
        if kind in (whole, last):
            yield Record.FromString(pieces)
            pieces = b""


def main() -> None:
    (path,) = Path(sys.argv[1]).glob("wandb/offline-run-*/*.wandb")
    found: dict[str, Any] = {"config": {}, "rows": []}
    for record in records(path.read_bytes()):
        if record.HasField("run"):
            found["id"] = record.run.run_id
        found["config"] |= {item.key: json.loads(item.value_json) for item in record.config.update}
        if record.HasField("history"):
            found["rows"].append({item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in record.history.item})
    found["pictures"] = len(list(path.parent.glob("files/media/images/**/*.png")))
    json.dump(found, sys.stdout)


if __name__ == "__main__":
    main()
