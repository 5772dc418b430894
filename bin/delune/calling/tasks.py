"""The files that the pipeline's tasks hand to each other. They last for one run, and have no stable format.

A plan folder holds the plan, the model with the run's thresholds, and the compiled kernels. Every other file is a
stream with one item for each window of a chunk. It is compressed lightly.
"""

import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from xopen import xopen


def read_items(path: Path) -> Iterator[Any]:
    file: Any  # Its readers all have `peek`.
    with xopen(path, "rb", threads=0) as file:
        while file.peek(1):
            yield pickle.load(file)


@contextmanager
def item_writer(path: Path) -> Iterator[Callable[[Any], None]]:
    with xopen(path, "wb", compresslevel=1, threads=0, format="zst") as file:
        yield lambda item: pickle.dump(item, file, 5)
