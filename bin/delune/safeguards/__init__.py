"""Finding the places where reads mislead a small model: repeats, breakpoints and errors of one strand."""
