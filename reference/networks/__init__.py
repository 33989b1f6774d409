"""PyTorch references for Stipple's networks and losses, with the same parameter names."""
