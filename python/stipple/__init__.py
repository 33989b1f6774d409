"""Train PyTorch networks for dense prediction with Stipple."""

from stipple._save import save

__all__ = ["save"]
