"""Clearing away what earlier runs left, where it would pass for this run's."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

from neurosieve.pipelines.inputs.dataset import Session
from neurosieve.pipelines.plan import Plan
from neurosieve.pipelines.stages.fingerprint import Fingerprints
from neurosieve.pipelines.stages.manifest import (
    Manifest,
    manifest_path,
    read_manifest,
    recorded_labels,
    recorded_stages,
)
from neurosieve.pipelines.stages.stage import Finished
from neurosieve.pipelines.stages.task import set_aside


def clear_outdated(plan: Plan, finished: Finished, present: Sequence[Session]) -> None:
    """`present` are all of the dataset's sessions, selected or not."""
    _forget_failures(plan, present)
    if plan.level != "participant":
        for study in plan.studies:
            _retire_analyses(plan, study, finished)


def _forget_failures(plan: Plan, present: Sequence[Session]) -> None:
    """A session that has been excluded or removed since it failed is no longer a failure."""
    unselected = set(present) - set(plan.dataset.sessions)
    for stage in plan.stages:
        if stage.sessions is None:
            continue
        wanted = {session.label for session in (*stage.sessions, *unselected)}
        for label in recorded_labels(plan.output_dir, stage.name) - wanted:
            manifest = read_manifest(plan.output_dir, stage.name, label)
            if manifest and manifest.status in ("failed", "skipped"):
                manifest_path(plan.output_dir, stage.name, label).unlink(missing_ok=True)


def _retire_analyses(plan: Plan, study: str, finished: Finished) -> None:
    """Set aside the study's analyses that this run did not make, if they no longer hold."""
    output_dir, planned = plan.output_dir, {stage.name for stage in plan.stages}
    earlier = {
        stage: manifest
        for stage in recorded_stages(output_dir)
        if stage.startswith(f"{study}.") and stage not in planned
        if (manifest := read_manifest(output_dir, stage, "cohort"))
        and all(name.startswith(f"group/{study}/") for name in manifest.files)
    }
    replaced = f"{study}.report" in planned
    if not replaced and all(still_true(manifest, output_dir) for manifest in earlier.values()):
        return
    if any(manifest.files for manifest in earlier.values()):
        plan.notes.append(
            f"Earlier results of {study} that this run did not make are in previous/, because"
            f" {'it made others' if replaced else 'their inputs have changed'}."
        )
    current = {name for manifest in finished.values() for name in manifest.files}
    for stage, manifest in earlier.items():
        set_aside(output_dir, stage, names := sorted(manifest.files.keys() - current))
        manifest_path(output_dir, stage, "cohort").unlink(missing_ok=True)
        for name in names:
            with contextlib.suppress(OSError):
                os.removedirs((output_dir / name).parent)


def still_true(manifest: Manifest, output_dir: Path) -> bool:
    """Whether the files that another run's job wrote and read are as it left them.

    Stamps hold the paths of that run, whose folder may since have been moved or copied. The dataset
    may be mounted elsewhere, so an input that is no longer there proves nothing.
    """
    if manifest.status != "done":
        return True
    prints = Fingerprints(manifest.stamps)
    digests = {output_dir / name: digest for name, digest in manifest.files.items()}
    then = next(
        (
            Path(path.removesuffix(name))
            for name in manifest.files
            for path in manifest.stamps
            if path.endswith(f"/{name}")
        ),
        output_dir,
    )
    for name, stamp in manifest.stamps.items():
        if (path := Path(name)).is_relative_to(then):
            path = output_dir / path.relative_to(then)
        if path.exists():
            digests.setdefault(path, stamp[3])
    return all(prints.file(path) == digest for path, digest in digests.items())
