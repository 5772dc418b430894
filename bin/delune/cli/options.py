"""Argument types and spelling that all commands share."""

import argparse
from collections.abc import Callable
from typing import Any

from delune.errors import DeluneError


def add_option(parser: argparse._ActionsContainer, name: str, **settings: Any) -> None:
    """Add `--some-name`, and `--some_name` as the pipeline spells it."""
    parser.add_argument(*dict.fromkeys([f"--{name.replace('_', '-')}", f"--{name}"]), **settings)


def require_confident(arguments: argparse.Namespace) -> None:
    if arguments.truth and not arguments.confident:
        raise DeluneError(f"{arguments.truth}: a truth set needs its confident regions. Give them with --confident.")


def bounded(kind: Callable[[str], float], low: float, high: float = float("inf")) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low <= kind(text) <= high:
            limits = f"at least {low}" if high == float("inf") else f"from {low} to {high}"
            raise argparse.ArgumentTypeError(f"must be {limits}, not {text}")
        return kind(text)

    return number
