"""Talking to Slurm, and the scripts that it runs."""

import math
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from neurosieve.methods.errors import InputError
from neurosieve.pipelines.cluster.profile import Profile
from neurosieve.pipelines.cluster.submission import Submission

DEFAULT_MAX_ARRAY_SIZE = 1001
_USUAL_REASONS = ("None", "Priority", "Resources", "Dependency", "JobArrayTaskLimit", "Prolog")

Queue = dict[tuple[str, str], tuple[str, str]]


def available() -> bool:
    return shutil.which("sbatch") is not None


def _call(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise InputError(f"{command[0]} failed: {' '.join(done.stderr.split())}")
    return done.stdout


def max_array_size() -> int:
    config = _call("scontrol", "show", "config")
    limits = re.findall(r"(?:^MaxArraySize\s*= |max_array_tasks=)(\d+)", config, re.MULTILINE)
    return max(1, min(map(int, limits), default=DEFAULT_MAX_ARRAY_SIZE))


def most_cpus(partitions: str | None) -> int | None:
    """On one node of these partitions, or of the default one, which sinfo marks with a star."""
    lines = _call("sinfo", "--noheader", "--exact", "--format=%P %c").splitlines()
    sizes = (
        int(cpus)
        for name, cpus in map(str.split, lines)
        if (name.rstrip("*") in partitions.split(",") if partitions else name.endswith("*"))
    )
    return max(sizes, default=None)


def queue() -> Queue:
    """Each of the user's tasks, by job ID and array index: its state, and any unusual reason."""
    lines = _call("squeue", "--me", "--noheader", "--array", "--format=%F %K %T %r").splitlines()
    return {
        (job, index): (state, "" if reason in _USUAL_REASONS else f"Slurm's reason: {reason}.")
        for job, index, state, reason in (line.split(maxsplit=3) for line in lines)
    }


def sbatch(script: Path, after: Sequence[str]) -> str:
    # `afterany`: a failed task must not leave the jobs behind it pending for ever.
    dependency = [f"--dependency=afterany:{':'.join(after)}"] if after else []
    return _call("sbatch", "--parsable", *dependency, str(script)).split()[-1].split(";")[0]


def scancel(job_ids: Sequence[str]) -> None:
    if job_ids:
        _call("scancel", *job_ids)


def script(submission: Submission, index: int, profile: Profile, binds: Sequence[Path]) -> str:
    batch = submission.batches[index]
    log = submission.log(index, "%a")
    # Slurm expands % in a log's path, and reads a quoted argument as a shell would.
    pattern = f"{str(log.parent).replace('%', '%%')}/{log.name}"
    options = [
        f"--job-name=neurosieve-{batch.stage}",
        f"--array=0-{len(batch.tasks) - 1}%{profile.throttle}",
        f"--cpus-per-task={batch.cpus}",
        f"--mem={math.ceil(1024 * (profile.memory_gb or batch.memory_gb * batch.cpus))}M",
        f"--time={profile.time or batch.minutes}",
        f"--output={shlex.quote(pattern)}",
        *([f"--partition={profile.partition}"] if profile.partition else []),
        *([f"--account={profile.account}"] if profile.account else []),
        *profile.options,
    ]
    header = [f"#SBATCH {option}" for option in options]
    return "\n".join(
        ["#!/bin/bash", *header, body(submission, index, profile, binds, '"$SLURM_ARRAY_TASK_ID"')]
    )


def body(
    submission: Submission, index: int, profile: Profile, binds: Sequence[Path], task: str
) -> str:
    """The shell lines that run one task."""
    program = [sys.executable, "-m", "neurosieve.pipelines"]
    if profile.image:
        mounts = [word for path in (*binds, *profile.binds) for word in ("--bind", str(path))]
        program = ["apptainer", "exec", "--cleanenv", *mounts, str(profile.image), "neurosieve"]
    command = shlex.join([*program, "job", str(submission.folder), str(index)])
    return "\n".join(["set -e", *profile.setup, f"exec {command} {task}", ""])
