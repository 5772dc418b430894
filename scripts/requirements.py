"""Print what pyproject.toml requires, with the extras named as arguments, for `pip install -r`."""

import sys
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]
for group in [project["dependencies"], *(project["optional-dependencies"][extra] for extra in sys.argv[1:])]:
    print(*group, sep="\n")
