"""`neurosieve reproduce`: a paper's own procedure, beside its figures and the valid ones."""

from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurosieve.interfaces.exclusion_list import read_exclusion_list
from neurosieve.interfaces.freesurfer.cohort import is_freesurfer_output
from neurosieve.interfaces.learning.analysis import Analysis, run_analysis
from neurosieve.interfaces.learning.inputs import Inputs, as_exclusions, read_inputs
from neurosieve.interfaces.learning.reading import read_results
from neurosieve.interfaces.learning.results import RESULT_ENTRIES
from neurosieve.interfaces.participants import ID_COLUMNS, id_key
from neurosieve.interfaces.reports.page import SIMULATED
from neurosieve.interfaces.reports.reproduction import metric_rows, write_reproduction
from neurosieve.interfaces.spm.runtime import find_spm
from neurosieve.methods.errors import InputError, listed
from neurosieve.methods.subregions.names import FREESURFER_FEATURES
from neurosieve.methods.validation.settings import LearningSettings
from neurosieve.pipelines.console import progress, say
from neurosieve.pipelines.inputs import cobre
from neurosieve.pipelines.options import flatten
from neurosieve.pipelines.papers import Paper, paper_of
from neurosieve.pipelines.plan import displaces_cohort, study_settings, usual_target
from neurosieve.pipelines.result_folder import publishing
from neurosieve.pipelines.run import execute, runnable_plan
from neurosieve.pipelines.settings import StudySettings, load_study
from neurosieve.pipelines.stages.limits import usable_cores
from neurosieve.pipelines.stages.manifest import STATE_FOLDER
from neurosieve.pipelines.studies.subfields import POST_HOC, checked_post_hoc
from neurosieve.pipelines.studies.subfields_table import add_post_hoc
from neurosieve.pipelines.summary import summarise

_SUBFIELDS = "subfields-sbe-svm"
_HOW_TO_GET_THE_46 = (
    "The subfield paper uses FreeSurfer's 46 volumes. Give a FreeSurfer subjects directory as the"
    " input, or raw scans with --set subfields.engine=freesurfer (needs FreeSurfer) or --set"
    " subfields.atlas=freesurfer (needs only its atlas; see docs/subfields.md)."
)
_NO_TARGET = "Name the column that holds the groups with --target."


def reproduce(arguments: Namespace) -> int:
    (settings,) = study_settings(arguments, as_published=True)
    paper, source = paper_of(settings.preset), arguments.input
    has_scans = source.is_dir() and not is_freesurfer_output(source)
    status, results = (_from_scans if has_scans else _from_features)(arguments, settings, paper)
    if results is None:
        return status
    folder, ran = results
    found = {
        name: read_results(folder / name)
        for name in ran
        if (folder / name / "results.json").exists()
    }
    table = pd.DataFrame(
        {"table": quoted.table, "label": quoted.label} | row
        for quoted in paper.published
        for row in metric_rows(quoted.metrics, found.get(quoted.analysis, {}))
    )
    departures = list(_departures(settings, paper, found[""], has_scans))
    page = write_reproduction(
        folder / "reproduction", settings.title, table, departures, found[""]["simulated"]
    )
    headline = table.drop_duplicates(["table", "label"]).drop(columns="table")
    say(f"{departures[0]} {SIMULATED * found['']['simulated']}")
    say(headline.to_string(index=False, na_rep="n/a", float_format="{:.3f}".format))
    say(f"Only the nested figures are valid. Tables and departures: {page}")
    return status


Outcome = tuple[int, tuple[Path, set[str]] | None]
"""The exit status; the study's folder and the analyses made in it, unless the main one failed."""


def _from_scans(arguments: Namespace, settings: StudySettings, paper: Paper) -> Outcome:
    subfields = settings.subfields
    if (
        settings.preset == _SUBFIELDS
        and subfields.engine == "embedded"
        and subfields.atlas != "freesurfer"
    ):
        raise InputError(_HOW_TO_GET_THE_46)
    arguments.bids = arguments.input
    if cobre.subject_folders(arguments.input):
        arguments.participants = arguments.participants or cobre.phenotype_file(arguments.input)
        if arguments.participants is None:
            raise InputError(f"Give COBRE's {cobre.PHENOTYPE_FILE} with --participants.")
        if arguments.out.is_relative_to(arguments.input):
            raise InputError(f"{arguments.out} is in the input. Choose a folder outside it.")
        arguments.bids = cobre.link_as_bids(arguments.input, arguments.out / "sourcedata" / "cobre")
    _default_to_cobres_groups(arguments)
    plan = runnable_plan(arguments, None)
    ((name, stages),) = plan.studies.items()
    if f"{name}.main" not in {stage.name for stage in stages}:
        raise InputError(_NO_TARGET)
    if displaces_cohort(plan, plan.stages, arguments):
        raise InputError(f"{arguments.out} holds another cohort's results. Choose a new folder.")
    scheduler = execute(plan, arguments)
    status = summarise(plan, scheduler.finished, scheduler.reused)
    if not scheduler.finished[f"{name}.main", None].usable:
        return 1, None
    folder = plan.output_dir / "group" / name
    written = {
        plan.output_dir / file
        for manifest in scheduler.finished.values()
        for file in manifest.files
    }
    names = {"", *(quoted.analysis for quoted in paper.published)}
    return status, (folder, {one for one in names if folder / one / "results.json" in written})


def _from_features(arguments: Namespace, settings: StudySettings, paper: Paper) -> Outcome:
    inputs = read_inputs(
        [arguments.input], arguments.participants, settings.learning.ignore_columns
    )
    _select_rows(inputs, arguments, settings.exclude)
    inputs.claim_confounds(settings.learning.keep_columns)
    features = inputs.features[0]
    if settings.preset == _SUBFIELDS:
        if absent := [name for name in FREESURFER_FEATURES if name not in features.names]:
            raise InputError(
                f"{arguments.input.name} lacks {listed(absent, 3)}. {_HOW_TO_GET_THE_46}"
            )
        for name in set(features.names) - {*FREESURFER_FEATURES}:
            inputs.claim(name, "is not one of the paper's 46")
        checked_post_hoc(settings.subfields.post_hoc, inputs.features[0].rows)
    _default_to_cobres_groups(arguments)
    target = arguments.target or usual_target([*inputs.features[0].rows, *features.names])
    if target is None:
        raise InputError(_NO_TARGET)
    variants: dict[str, dict[str, Any]] = {"": {}}
    variants |= {q.analysis: q.learning for q in paper.published if q.features == features.kind}
    ran = {*variants, *settings.learning.compare}
    folder = arguments.out / "group" / settings.name
    analysis = Analysis(target, arguments.positive, arguments.negative, title=settings.title)
    entries = [*sorted(ran - {""}), POST_HOC, *RESULT_ENTRIES]
    with publishing(folder, "analysis", entries) as staging:
        for name, changes in variants.items():
            with progress(name or settings.learning.model) as advance:
                run_analysis(
                    inputs,
                    analysis,
                    LearningSettings.model_validate(dict(settings.learning) | changes),
                    staging / name,
                    nprocs=arguments.nprocs or usable_cores(),
                    checkpoint_dir=folder / STATE_FOLDER / "checkpoints" / name,
                    progress=advance,
                )
        if settings.preset == _SUBFIELDS:
            add_post_hoc(inputs.features[0], analysis, settings, staging)
    return 0, (folder, ran)


def _select_rows(inputs: Inputs, arguments: Namespace, exclusion_list: Path | None) -> None:
    """The options that choose scans choose a table's rows too."""
    rows = inputs.features[0].rows
    people = rows["participant_id"]
    scans = rows.filter(ID_COLUMNS).apply(lambda ids: "_".join(ids.dropna()), axis=1)
    known = [*(one["participant_id"] for one in inputs.exclusions), *scans, *people]
    # The files on the list were left out when the table was made.
    left_out = read_exclusion_list(exclusion_list, known, skip_files=True) if exclusion_list else {}
    inputs.exclusions += as_exclusions(left_out)
    kept = ~people.isin(left_out) & ~scans.isin(left_out)
    for column, prefix, labels in (
        ("participant_id", "sub", arguments.participant_label),
        ("session_id", "ses", arguments.session_label),
    ):
        if labels:
            key = partial(id_key, prefix=prefix)
            present = rows.get(column, pd.Series("", rows.index)).fillna("").map(key)
            if absent := [label for label in labels if key(label) not in set(present)]:
                raise InputError(f"{arguments.input.name} has no {column} {listed(absent)}.")
            kept &= present.isin(map(key, labels))
    inputs.features[0] = inputs.features[0].take(np.flatnonzero(kept))


def _default_to_cobres_groups(arguments: Namespace) -> None:
    """COBRE's `Diagnosis` holds DSM codes; its groups are in `Subject Type`."""
    if arguments.target is None and cobre.is_phenotype_file(arguments.participants):
        arguments.target = "Subject Type"
        arguments.positive = arguments.positive or ["Patient"]
        arguments.negative = arguments.negative or ["Control"]


def _departures(
    settings: StudySettings, paper: Paper, results: dict[str, Any], has_scans: bool
) -> Iterator[str]:
    provenance = results["features"][0]
    engine = provenance.get("Engine", "unknown")
    if engine == "spm" and has_scans:
        engine = find_spm(settings.spm).description
    groups = f"{results['positive']} against {results['negative']}"
    yield f"Cohort. The paper: {paper.cohort}. Here: {results['n']} people, {groups}."
    yield f"Engine. The paper: {paper.software}. Here: {engine}."
    yield f"Atlas. The paper: {paper.atlas}. Here: {provenance.get('Atlas', 'unknown')}."
    if unused := [name for name in FREESURFER_FEATURES if name in results["excluded_columns"]]:
        yield f"Features. {len(unused)} of the paper's 46 could not be used: {listed(unused, 3)}."
    if (permutations := settings.learning.permutations) != paper.permutations:
        yield f"Permutations. The paper: {paper.permutations}. Here: {permutations}."
    original = flatten(load_study(settings.preset, as_published=True).model_dump(mode="json"))
    for key, value in flatten(settings.model_dump(mode="json")).items():
        if key not in ("name", "title", "learning.permutations") and value != original.get(key):
            yield f"Setting {key} is {value}, not {original.get(key)}."
    yield from paper.departures
