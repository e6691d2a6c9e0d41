"""The stages of the resting study's treatment-response analyses."""

import logging
from collections import defaultdict
from functools import cache
from typing import Any

from neurosieve.interfaces.participants import find_column, id_key
from neurosieve.methods.errors import InputError, listed
from neurosieve.methods.rest.response import reduction_rate
from neurosieve.pipelines.inputs.dataset import Session
from neurosieve.pipelines.stages.stage import Job, Stage
from neurosieve.pipelines.studies.common import analysis_stage
from neurosieve.pipelines.studies.context import Context, Contrast
from neurosieve.pipelines.studies.rest_scores import Scores, earliest, read_scores, visit_key

_FEWEST_PEOPLE = 10
_USUAL_CLINICAL = ("age", "sex", "education")


def response_stages(context: Context, features: Stage) -> tuple[dict[str, Stage], list[Stage]]:
    """An analysis for each scale that has scores, and the stage that sums them up."""
    enabled = context.settings.response.enabled
    try:
        return ({}, []) if enabled is False else _stages(context, features)
    except InputError as error:
        if enabled:
            raise
        _say_once(f"Treatment response is not analysed. {error}")
        return {}, []


@cache
def _say_once(text: str) -> None:
    logging.getLogger("neurosieve").warning(text)


def _stages(context: Context, features: Stage) -> tuple[dict[str, Stage], list[Stage]]:
    settings = context.settings.response
    scores = read_scores(context.dataset, settings)
    if scores is None:
        if settings.enabled:
            raise InputError(
                f"No sessions, phenotype or participants table has {settings.total},"
                f" {settings.positive} or {settings.negative} at two visits."
            )
        return {}, []
    rows = _rows(context, scores)
    counts = {scale: sum(f"rr_{scale}" in row for row in rows) for scale in scores.by_scale}
    scales = [scale for scale in counts if settings.enabled or counts[scale] >= _FEWEST_PEOPLE]
    if not scales:
        return {}, []
    both, clinical = settings.scans == "both", _clinical(context)
    visits = ["baseline", "follow_up"] if both else _baseline_unless_first(rows)
    table = _table_stage(context, features, rows, visits)
    analyses = {
        scale: analysis_stage(
            context,
            [table if visits else features],
            f"response-{scale}",
            title=f"PANSS {scale} reduction rate, "
            + ("association with scans before and after" if both else "predicted from baseline"),
            contrast=Contrast(f"rr_{scale}", continuous=True),
            participants=table,
            baseline_columns=(f"baseline_{scale}", *clinical),
            screening="best",
            screening_keep=settings.screening_keep,
        )
        for scale in scales
    }

    def inputs(job: Job) -> dict[str, Any]:
        return {
            "participants": job.outputs(table)["participants"],
            "results": {scale: job.outputs(stage)["results"] for scale, stage in analyses.items()},
            "visits": list(scores.visits),
        }

    summary = Stage(
        f"{context.name}.response",
        "Treatment response",
        "neurosieve.workflows.rest_cohort:init_response_findings_wf",
        inputs,
        settings,
        needs=[table, *analyses.values()],
        folder=f"{context.folder}/response",
    )
    return analyses, [summary]


def _baseline_unless_first(rows: list[dict[str, Any]]) -> list[str]:
    """Analyses take a person's first session. Left on the study's own features, the saved model
    can also score new patients from their raw scans."""
    first = {row["participant_id"]: row for row in reversed(rows)}
    later = (row for row in rows if row is not first[row["participant_id"]])
    return ["baseline"] if any(row["visit"] == "baseline" for row in later) else []


def _table_stage(
    context: Context, features: Stage, rows: list[dict[str, Any]], visits: list[str]
) -> Stage:
    return Stage(
        f"{context.name}.reduction-rates",
        "Reduction rates",
        "neurosieve.workflows.rest_cohort:init_response_table_wf",
        lambda job: {
            "rows": rows,
            "participants": context.dataset.participants,
            "scans": job.outputs(features)["features"],
            "visits": visits,
        },
        needs=[features],
        folder=f"{context.folder}/response",
    )


def _clinical(context: Context) -> list[str]:
    named = (*context.settings.response.clinical, *context.settings.learning.covariates)
    if context.dataset.participants is None and not context.settings.response.clinical:
        return []
    table = context.participants
    usual = [name for name in _USUAL_CLINICAL if name in table and table[name].nunique() > 1]
    wanted = [find_column(table, name) for name in named if name != "mean_fd"]
    return list(dict.fromkeys([*usual, *wanted]))


def _rows(context: Context, scores: Scores) -> list[dict[str, Any]]:
    """A row for each session. Only a baseline scan's row has scores, so no other can stand in."""
    settings = context.settings.response
    visit_of = _scan_visits(context, scores.visits)
    if settings.scans == "both" and "follow_up" not in visit_of.values():
        raise InputError(f'response.scans is "both", but no session is {scores.visits[1]!r}.')
    values: dict[str, dict[str, float]] = defaultdict(dict)
    for scale, pairs in scores.by_scale.items():
        named = pairs.rename("sub-{}".format)
        rates = reduction_rate(named.baseline, named.follow_up, scale, settings.subtract_floor)
        table = pairs.assign(rr=rates.to_numpy()).add_suffix(f"_{scale}")
        for person, row in table.iterrows():
            values[person] |= row.dropna().to_dict()
    return [
        session.ids
        | {"visit": visit_of.get(session)}
        | (values[id_key(session.participant_id)] if visit_of.get(session) == "baseline" else {})
        for session in context.sessions
    ]


def _scan_visits(context: Context, visits: tuple[str, str]) -> dict[Session, str]:
    """Which sessions are the baseline and the follow-up scans, whatever was selected."""
    sessions = context.dataset.all_sessions
    label_of = {session: visit_key(session.session_id or "") for session in sessions}
    labels = sorted(set(label_of.values()) - {""})
    if not labels:
        return dict.fromkeys(sessions, "baseline")
    first = visits[0] if visits[0] in labels else earliest([x for x in labels if x != visits[1]])
    if first is None:
        raise InputError(
            f"The baseline scores are from {visits[0]!r}, but the scans are from {listed(labels)}."
            " Give the visits the same labels in both."
        )
    later = [label for label in labels if label != first]
    last = later[0] if len(later) == 1 else visits[1]
    names = {last: "follow_up", first: "baseline"}
    return {session: names[label] for session, label in label_of.items() if label in names}
