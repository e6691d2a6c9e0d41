"""What describes the output folder as a whole: subject pages, cohort quality and volumes.

They are rebuilt from the manifests after each run, so they also cover earlier runs' studies.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from filelock import FileLock

from neurosieve.interfaces.files import read_json, write_json, write_text
from neurosieve.interfaces.reports.quality import Step, cohort_page, ranked_quality, subject_page
from neurosieve.interfaces.tables import write_table
from neurosieve.pipelines.inputs.dataset import Session, index_dataset
from neurosieve.pipelines.outdated import clear_outdated, still_true
from neurosieve.pipelines.plan import Plan
from neurosieve.pipelines.stages.manifest import (
    STATE_FOLDER,
    Manifest,
    read_manifest,
    recorded_stages,
)
from neurosieve.pipelines.stages.stage import Finished

_OTHER_ENGINES = ("spm", "freesurfer", "import")

Records = dict[Session, dict[str, Manifest]]
"""Each session's manifests, by stage."""


def write_overview(plan: Plan, finished: Finished) -> None:
    output_dir, simulated = plan.output_dir, plan.dataset.simulated
    with FileLock(output_dir / STATE_FOLDER / "overview.lock"):
        # Indexed anew, because another run may have added people since this one was planned.
        present = index_dataset(plan.dataset.root).sessions
        clear_outdated(plan, finished, present)
        records, titles = _records(plan, finished, present), _titles(plan)
        steps = [
            Step(session.ids, stage, titles.get(stage, stage), manifest.outputs, manifest.reason)
            for session, manifests in records.items()
            for stage, manifest in manifests.items()
        ]
        steps[:0] = [
            Step(session.ids, "exclude", "Left out", {}, reason)
            for session, reason in plan.left_out.items()
        ]
        by_person = defaultdict(list)
        for step in steps:
            by_person[step.ids["participant_id"]].append(step)
        for person in by_person.keys() & {s.participant_id for s in plan.dataset.sessions}:
            _update(
                output_dir / f"{person}.html", subject_page(person, by_person[person], simulated)
            )
        if steps:
            quality = ranked_quality(steps)
            write_table(output_dir / "group" / "quality.tsv", quality)
            _update(output_dir / "group" / "quality.html", cohort_page(quality, simulated))
        _write_volumes(records, output_dir)


def _titles(plan: Plan) -> dict[str, str]:
    """Of every stage that has run in this folder, since the plan knows only its own."""
    path = plan.output_dir / STATE_FOLDER / "titles.json"
    earlier = read_json(path) if path.exists() else {}
    titles = earlier | {stage.name: stage.title for stage in plan.stages}
    if titles != earlier:
        write_json(path, titles)
    return titles


def _update(path: Path, page: str) -> None:
    if not path.exists() or path.read_bytes() != page.encode():
        write_text(path, page)


def _records(plan: Plan, finished: Finished, present: Sequence[Session]) -> Records:
    planned = [stage.name for stage in plan.stages]
    stages = dict.fromkeys([*planned, *recorded_stages(plan.output_dir)])
    records: Records = defaultdict(dict)
    for session in present:
        for stage in stages:
            manifest = finished.get((stage, session))
            if manifest is None:
                if session in plan.left_out and stage in planned:
                    continue
                manifest = read_manifest(plan.output_dir, stage, session.label)
                if manifest is None or not still_true(manifest, plan.output_dir):
                    continue
            if manifest.status in ("done", "failed"):
                records[session][stage] = manifest
    return records


def _write_volumes(records: Records, output_dir: Path) -> None:
    tables: dict[str, dict[Session, dict[str, object]]] = defaultdict(dict)
    for session, manifests in records.items():
        for stage, manifest in manifests.items():
            if volumes := manifest.outputs.get("volumes"):
                engine = next((f"-{name}" for name in _OTHER_ENGINES if name in stage), "")
                tables[f"volumes{engine}.tsv"].setdefault(session, dict(session.ids)).update(
                    volumes
                )
    for name, rows in tables.items():
        write_table(output_dir / "group" / name, pd.DataFrame(rows.values()))
