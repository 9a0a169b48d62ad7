"""Tensors and workers: runs plans on a device."""
