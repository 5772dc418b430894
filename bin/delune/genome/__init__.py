"""The reference, regions of it, and the windows that work is cut into."""
