"""Proximal Newton, for a smooth loss and one penalty with kinks."""
