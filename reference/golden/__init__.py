"""Scripts that write the golden files in testdata folders. Run one from reference/, as in `python -m golden.depth`."""
