"""Checks ONNX files and runs them in ONNX Runtime, for the tests of stipple export.

The argument is a JSON list of jobs: a model, and the paths of its inputs and of its outputs, which
are channels-last. It prints what each model holds.
"""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file


def move_channels(arrays: dict[str, NDArray[np.float32]], source: int, to: int) -> dict[str, NDArray[np.float32]]:
    return {name: np.moveaxis(x, source, to).copy() if x.ndim > 2 else x for name, x in arrays.items()}


def run(path: str, trials: list[list[str]]) -> dict[str, Any]:
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    for inputs, outputs in trials:
        given = move_channels(load_file(inputs), -1, 1)
        results = session.run(names, {port.name: given[port.name] for port in session.get_inputs()})
        save_file(move_channels(dict(zip(names, results, strict=True)), 1, -1), outputs)
    graph = onnx.load(path, load_external_data=False).graph
    return {
        "metadata": session.get_modelmeta().custom_metadata_map,
        "shapes": {port.name: " ".join(map(str, port.shape)) for port in session.get_inputs() + session.get_outputs()},
        "operators": Counter(node.op_type for node in graph.node),
        "weights": sorted(tensor.name for tensor in graph.initializer if "/" not in tensor.name),
    }


def main() -> None:
    summaries = []
    for job in json.loads(Path(sys.argv[1]).read_text()):
        try:
            summaries.append(run(job["model"], job["trials"]))
        except Exception as error:  # the others still run, and the test names this one
            summaries.append({"error": str(error)})
    json.dump(summaries, sys.stdout)


if __name__ == "__main__":
    main()
