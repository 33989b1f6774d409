"""Check with nibabel that results lie on their inputs' grids.

Arguments are triples: an input, a copy of its first channel, and the labels of where that is above 50.
"""

import sys
from typing import Any

import nibabel
import numpy as np


def main(paths: list[str]) -> None:
    for at in range(0, len(paths), 3):
        images: list[Any] = [nibabel.load(path) for path in paths[at : at + 3]]
        source = images[0].get_fdata().reshape(*images[0].shape[:3], -1, order="F")[..., 0].astype(np.float32)
        for path, result, wanted in zip(paths[at + 1 :], images[1:], [source, source > 50], strict=False):
            assert isinstance(images[0], type(result)), path
            np.testing.assert_array_equal(result.affine, images[0].affine, path)
            np.testing.assert_array_equal(result.get_fdata(), wanted, path)


if __name__ == "__main__":
    main(sys.argv[1:])
