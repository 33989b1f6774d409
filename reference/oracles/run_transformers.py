"""Saves what the transformers library's own pretrained ViT gives for the test input of a shape.

python -m oracles.run_transformers NAME HEIGHT WIDTH OUT.safetensors
"""

import sys

import torch
from safetensors.torch import save_file
from transformers import AutoImageProcessor, AutoModel, logging

from testutil.parity import first, named_noise


def main() -> None:
    logging.set_verbosity_error()
    name, height, width, out = sys.argv[1:]
    model, settings = AutoModel.from_pretrained(name).eval(), AutoImageProcessor.from_pretrained(name)
    image = (named_noise("input.image", [1, int(height), int(width), 3]).float() + 1) / 2
    image = (image - torch.tensor(settings.image_mean)) / torch.tensor(settings.image_std)
    with torch.no_grad():
        result = model(first(image), output_hidden_states=True, interpolate_pos_encoding=True)
    maps = {str(i): x[:, 1:].clone() for i, x in enumerate(result.hidden_states[3::3])}
    save_file({**maps, "summary": result.last_hidden_state[:, 0].clone()}, out)


if __name__ == "__main__":
    main()
