"""Running one job so that its files appear whole, or not at all."""

import os
import shutil
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from neurosieve.pipelines.environment import imported
from neurosieve.pipelines.stages.fingerprint import Fingerprints
from neurosieve.pipelines.stages.manifest import (
    STATE_FOLDER,
    Manifest,
    lock_path,
    map_leaves,
    read_manifest,
    write_manifest,
)
from neurosieve.pipelines.stages.stage import Job


@dataclass(frozen=True)
class Task:
    """A job with its inputs resolved: all that a worker needs."""

    stage: str
    label: str
    workflow: str
    arguments: dict[str, Any]
    output_dir: Path
    folder: str = ""
    upstream: tuple[dict[str, str], ...] = ()
    """The files of the cohort stages before it, which may be read without being named."""
    work_dir: Path | None = None
    nprocs: int = 1
    shard: tuple[int, int] | None = None

    @classmethod
    def of(cls, job: Job, output_dir: Path, work_dir: Path | None = None) -> "Task":
        stage = job.stage
        settings = {} if stage.settings is None else {"settings": stage.settings}
        arguments = settings | stage.inputs(job)
        upstream = tuple(job.finished[key].files for key in job.prerequisites if key[1] is None)
        return cls(
            stage.name,
            job.label,
            stage.workflow,
            arguments,
            output_dir,
            stage.folder,
            upstream,
            work_dir,
        )

    @property
    def name(self) -> str:
        shard = f"_shard-{self.shard[0]}" if self.shard else ""
        return f"{self.stage}_{self.label}{shard}"

    @property
    def log(self) -> Path:
        return self.output_dir / "logs" / f"{self.name}.log"

    def state(self, kind: str) -> Path:
        return self.output_dir / STATE_FOLDER / kind

    def key(self, prints: Fingerprints) -> str:
        return prints.key(self.workflow, [self.arguments, self.upstream])

    def recorded(self) -> Manifest | None:
        return read_manifest(self.output_dir, self.stage, self.label)

    def current(self) -> Manifest | None:
        """The manifest, if the job was done with these inputs and its files are intact."""
        manifest = self.recorded()
        if manifest is None or manifest.status != "done":
            return None
        prints = Fingerprints(manifest.stamps)
        unchanged = self.key(prints) == manifest.key and all(
            prints.file(self.output_dir / name) == digest for name, digest in manifest.files.items()
        )
        return manifest if unchanged else None


def record(output_dir: Path, stage: str, label: str, manifest: Manifest) -> Manifest:
    """Store a job's state. Its older files stay listed, so that a later success replaces them."""
    if earlier := read_manifest(output_dir, stage, label):
        manifest = replace(manifest, files=earlier.files | manifest.files, stamps=earlier.stamps)
    write_manifest(output_dir, stage, label, manifest)
    return manifest


def set_aside(output_dir: Path, stage: str, names: Iterable[str]) -> None:
    """Move a job's outdated files to `previous/`, so that they neither mislead nor are lost."""
    if present := [name for name in names if (output_dir / name).exists()]:
        made = datetime.fromtimestamp((output_dir / present[0]).stat().st_mtime, UTC)
        folder = output_dir / "previous" / f"{stage}_{made:%Y%m%dT%H%M%S.%f}"
        for name in present:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (output_dir / name).replace(folder / name)


def perform(task: Task) -> Manifest:
    """Run the workflow into a staging folder, then move its files into place."""
    # Imported here: an up-to-date run, and the process that schedules, never need Nipype.
    run_workflow = imported("neurosieve.pipelines.stages.engine:run_workflow")
    staging = task.state("staging") / task.name
    work = (
        task.work_dir / f"neurosieve-{_tag(task.output_dir)}"
        if task.work_dir
        else task.state("work")
    ) / task.name
    with FileLock(lock_path(task.output_dir, task.name)):
        if done := task.current():
            return done
        started = sum(os.times()[:4])
        earlier = (
            Manifest("running")
            if task.shard
            else record(task.output_dir, task.stage, task.label, Manifest("running"))
        )
        prints = Fingerprints(earlier.stamps)
        key = task.key(prints)
        for folder in (staging, work):
            shutil.rmtree(folder, ignore_errors=True)
        try:
            (staging / task.folder).mkdir(parents=True)
            outputs, methods = run_workflow(task, staging / task.folder, work)
            if task.shard:
                return Manifest("done")
            outputs = map_leaves(outputs, lambda value: _published(value, staging, task.output_dir))
            names = _publish(task, staging, earlier)
        finally:
            for folder in (staging,) if task.work_dir else (staging, work):
                shutil.rmtree(folder, ignore_errors=True)
        files = {name: prints.file(task.output_dir / name) for name in names}
        seconds = round(sum(os.times()[:4]) - started, 2)
        manifest = Manifest("done", key, outputs, files, prints.stamps, methods, "", seconds)
        write_manifest(task.output_dir, task.stage, task.label, manifest)
        # As stored, so that later keys do not depend on whether this job was resumed.
        return task.recorded() or manifest


def _tag(output_dir: Path) -> str:
    """Keeps apart the runs that share a work folder."""
    return f"{zlib.crc32(os.fsencode(output_dir)):08x}"


def _published(value: Any, staging: Path, output_dir: Path) -> Any:
    if isinstance(value, str | Path) and str(value).startswith(str(output_dir) + os.sep):
        path = Path(value)
        return output_dir / path.relative_to(staging) if path.is_relative_to(staging) else path
    return str(value) if isinstance(value, Path) else value


def _publish(task: Task, staging: Path, earlier: Manifest) -> list[str]:
    names = sorted(str(path.relative_to(staging)) for path in staging.rglob("*") if path.is_file())
    digest = Fingerprints(earlier.stamps).file
    results = (name for name in earlier.files if Path(name).name == "results.json")
    if any(digest(task.output_dir / n) not in ("missing", digest(staging / n)) for n in results):
        set_aside(task.output_dir, task.stage, earlier.files)
    for name in earlier.files.keys() - set(names):
        (task.output_dir / name).unlink(missing_ok=True)
    record(
        task.output_dir, task.stage, task.label, Manifest("running", files=dict.fromkeys(names, ""))
    )
    for name in names:
        (task.output_dir / name).parent.mkdir(parents=True, exist_ok=True)
        (staging / name).replace(task.output_dir / name)
    return names
