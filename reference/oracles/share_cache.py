"""Has huggingface_hub find one file of a repository in the cache and download another. Prints both paths."""

import sys

from huggingface_hub import hf_hub_download


def main() -> None:
    repository, cached, new = sys.argv[1:]
    print(hf_hub_download(repository, cached, local_files_only=True))
    print(hf_hub_download(repository, new))


if __name__ == "__main__":
    main()
