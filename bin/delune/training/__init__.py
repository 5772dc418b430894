"""Keras networks, simulated and planted reads, examples and fitting."""
