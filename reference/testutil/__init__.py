"""The Python side of internal/testutil."""
