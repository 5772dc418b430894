"""The one exception that users see."""


class DeluneError(Exception):
    """An expected failure. Its message names the file, the cause and the remedy."""
