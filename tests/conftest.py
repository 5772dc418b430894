import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def shared():
    """The folder of real reads and golden vectors, which is not part of the repository."""
    folder = Path(os.environ.get("DELUNE_TEST_DATA", ROOT.parent / "shared"))
    if not (folder / "data").is_dir():
        pytest.skip(f"no real test data at {folder}; set DELUNE_TEST_DATA")
    return folder


def pytest_make_parametrize_id(val, argname):
    """Gzipped bytes hold the time, and each worker must give a test the same name."""
    return argname if isinstance(val, bytes) else None
