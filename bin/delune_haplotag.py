#!/usr/bin/env python3
from delune.cli.main import launch

launch("haplotag")
