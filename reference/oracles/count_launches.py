"""Prints, as JSON, the launches in one bf16 update of eager PyTorch for each workload named. It needs the stand-in for CUDA."""

import ctypes
import json
import sys

from benchmarks.peer import Setup, update
from benchmarks.workloads import WORKLOADS


def main() -> None:
    add = ctypes.CDLL(None).fakeAdd
    add.argtypes, add.restype = [ctypes.c_char_p, ctypes.c_long], ctypes.c_long
    add(b"read zeros", 1)  # some operators read a size from the device
    launches = {}
    for workload in sys.argv[1:]:
        step = update(Setup(workload, WORKLOADS[workload].batch, "cuda", "bf16", 1))
        step()
        before = add(b"launches", 0)
        step()
        launches[workload] = add(b"launches", 0) - before
    print(json.dumps(launches))


if __name__ == "__main__":
    main()
