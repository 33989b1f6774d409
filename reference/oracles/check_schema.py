"""Check configs against the JSON Schema. Those named bad.yaml must fail."""

import json
import re
import sys
from pathlib import Path

import jsonschema
import yaml


def main(schema_path: str, *paths: str) -> None:
    schema = json.loads(Path(schema_path).read_text())
    jsonschema.Draft7Validator.check_schema(schema)
    # Editors follow YAML 1.2, in which 3e-4 is a number.
    yaml.SafeLoader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"^\d+e-?\d+$"), list("0123456789"))
    for path in map(Path, paths):
        errors = list(jsonschema.Draft7Validator(schema).iter_errors(yaml.safe_load(path.read_text())))
        assert bool(errors) == (path.name == "bad.yaml"), (path, errors[:1])


if __name__ == "__main__":
    main(*sys.argv[1:])
