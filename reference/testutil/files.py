"""Where golden files are written."""

import os
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]


def output(path: str) -> Path:
    """Returns a file's place in the checkout, or under STIPPLE_GOLDEN_OUT if that is set, and creates its folder."""
    file = Path(os.environ.get("STIPPLE_GOLDEN_OUT", CHECKOUT), path)
    file.parent.mkdir(parents=True, exist_ok=True)
    return file
