"""Prints, as JSON, what TensorBoard's own reader finds in a run folder."""

import io
import json
import sys

from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


def main() -> None:
    reader = EventAccumulator(sys.argv[1], size_guidance={"scalars": 0, "images": 0}).Reload()
    found = {tag: [[e.step, e.value] for e in reader.Scalars(tag)] for tag in reader.Tags()["scalars"]}
    for tag in reader.Tags()["images"]:
        found[tag] = []
        for event in reader.Images(tag):
            image = Image.open(io.BytesIO(event.encoded_image_string))
            image.load()
            if image.size != (event.width, event.height):
                sys.exit(f"{tag} is {image.size}, but claims {event.width}x{event.height}")
            found[tag].append([event.step, event.width])
    json.dump(found, sys.stdout)


if __name__ == "__main__":
    main()
