"""`neurosieve status`: what is done, running and failed in an output folder."""

from argparse import Namespace
from collections import Counter, defaultdict
from pathlib import Path

from filelock import FileLock, Timeout

from neurosieve.methods.errors import InputError
from neurosieve.pipelines.cluster import slurm
from neurosieve.pipelines.cluster.submission import Submission, submissions
from neurosieve.pipelines.console import say
from neurosieve.pipelines.stages.manifest import (
    STATE_FOLDER,
    lock_path,
    manifest_path,
    read_manifest,
)

States = dict[tuple[str, str], tuple[str, str]]
"""By stage and label: a state, and its cause."""


def status(arguments: Namespace) -> int:
    """Exit status 1 if any job has failed."""
    output_dir = arguments.out
    if not (output_dir / STATE_FOLDER).is_dir():
        raise InputError(f"{output_dir} is not a folder that neurosieve has run in.")
    states = _recorded(output_dir)
    made = submissions(output_dir)
    queue = slurm.queue() if slurm.available() and any(s.batches[0].job_id for s in made) else {}
    for submission in made:
        states |= _submitted(submission, queue, is_latest=submission is made[-1])
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for (stage, _), (state, _) in states.items():
        counts[stage][state] += 1
    width = max(map(len, counts), default=0)
    for stage, count in counts.items():
        say(f"{stage:{width}}  " + ", ".join(f"{n} {state}" for state, n in sorted(count.items())))
    for (stage, label), (state, cause) in states.items():
        if cause:
            say(f"{label}, {stage}: {state}. {cause}", "red" if state == "failed" else "yellow")
    return int(any(state == "failed" for state, _ in states.values()))


def _recorded(output_dir: Path) -> States:
    states: States = {}
    paths = manifest_path(output_dir, "", "").parent.glob("*/[!.]*.json")
    for path in sorted(paths, key=lambda path: (path.parent.stat().st_mtime, path.name)):
        stage, label = path.parent.name, path.stem
        if (manifest := read_manifest(output_dir, stage, label)) is None:
            continue
        if manifest.status == "running" and not _is_locked(
            lock_path(output_dir, f"{stage}_{label}")
        ):
            states[stage, label] = "failed", "It was interrupted. Run or submit again to resume."
        elif manifest.status == "done" and manifest.reason:
            states[stage, label] = "excluded", manifest.reason
        else:
            states[stage, label] = manifest.status, manifest.reason
    return states


def _is_locked(path: Path) -> bool:
    try:
        with FileLock(path, blocking=False):
            return False
    except Timeout:
        return True


def _submitted(submission: Submission, queue: slurm.Queue, is_latest: bool) -> States:
    """The tasks whose manifest does not tell: those in the queue, killed or skipped."""
    states: States = {}
    # Another scheduler cannot be asked, so its tasks count as waiting until the last has ended.
    over = submission.ending(len(submission.batches) - 1, 0) is not None
    for index, batch in enumerate(submission.batches):
        for task, label in enumerate(batch.tasks):
            ending = submission.ending(index, task)
            key = (f"{batch.stage} (shards)" if batch.sharded else batch.stage), label
            if ending is None and (batch.job_id, str(task)) in queue:
                state, reason = queue[batch.job_id, str(task)]
                states[key] = ("waiting", reason) if state == "PENDING" else ("running", "")
            elif not is_latest or batch.sharded or _redone(submission, index, task):
                continue
            elif ending is None and (batch.job_id or over):
                states[key] = "failed", submission.cause_of_death(index, task)
            elif ending in (None, "skipped"):
                states[key] = ending or "waiting", ""
    return states


def _redone(submission: Submission, index: int, task: int) -> bool:
    """Whether the job has been finished since it was submitted, perhaps by a local run."""
    batch = submission.batches[index]
    place = submission.output_dir, batch.stage, batch.tasks[task]
    manifest = read_manifest(*place)
    submitted = (submission.folder / "submission.json").stat().st_mtime
    return bool(
        manifest and manifest.status == "done" and manifest_path(*place).stat().st_mtime > submitted
    )
