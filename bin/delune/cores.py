"""How many workers this process may run, when the user has not said."""

import os
from contextlib import suppress
from pathlib import Path

_MOST = 8  # A login node has hundreds of cores, and they are not all this user's.
_WORKER_BYTES = 2**30


def default_threads(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """A scheduler limits the cores that a process may run on. A container has quotas of time and memory instead."""
    limits = [_MOST, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    # Version 2 of cgroups, then version 1. Without a limit, a file is absent or holds `max` or -1.
    for names in (
        ["cpu.max"],
        ["memory.max"],
        ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"],
        ["memory/memory.limit_in_bytes"],
    ):
        with suppress(OSError, ValueError):
            quota, *period = (int(word) for name in names for word in (cgroup / name).read_text().split())
            if quota > 0:
                limits.append(max(1, quota // (period[0] if period else _WORKER_BYTES)))
    return min(limits)
