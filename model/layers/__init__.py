"""Layers that any method's networks can use."""
