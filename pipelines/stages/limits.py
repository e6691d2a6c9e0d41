"""The cores and memory that this process may use, which Slurm or a container may limit."""

import os
from pathlib import Path

import psutil
from joblib import cpu_count

_CGROUPS = Path("/sys/fs/cgroup")


def usable_cores() -> int:
    # joblib follows CPU affinity and cgroup quotas; Slurm may be set up with neither.
    return min(cpu_count(), int(os.environ.get("SLURM_CPUS_PER_TASK") or cpu_count()))


def usable_memory_gb() -> float:
    limits = [psutil.virtual_memory().total, *_cgroup_limits()]
    if megabytes := int(os.environ.get("SLURM_MEM_PER_NODE") or 0):
        limits.append(megabytes * 1024**2)
    if megabytes := int(os.environ.get("SLURM_MEM_PER_CPU") or 0):
        limits.append(megabytes * 1024**2 * usable_cores())
    return min(limits) / 1024**3


def _cgroup_limits() -> list[int]:
    membership = Path("/proc/self/cgroup")
    lines = membership.read_text().splitlines() if membership.exists() else []
    groups = [Path(line.split(":", 2)[2].lstrip("/")) for line in lines]
    files = [
        file
        for group in groups
        for folder in (group, *group.parents)
        for file in (
            _CGROUPS / folder / "memory.max",
            _CGROUPS / "memory" / folder / "memory.limit_in_bytes",
        )
    ]
    texts = [file.read_text().strip() for file in files if file.exists()]
    return [int(text) for text in texts if text.isdigit()]
