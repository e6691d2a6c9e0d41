"""Making a saved model's features from new scans, with its own settings and study template."""

import json
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from neurosieve.interfaces.files import replacing
from neurosieve.interfaces.learning.inputs import Inputs
from neurosieve.interfaces.participants import find_column
from neurosieve.interfaces.storage import load_features, save_masks
from neurosieve.methods.errors import InputError, listed
from neurosieve.methods.features import VoxelLayout
from neurosieve.methods.validation.sample import encode
from neurosieve.methods.validation.trained import TrainedModel
from neurosieve.pipelines.options import flatten, parse_assignments, validated
from neurosieve.pipelines.plan import Plan, selected_dataset, study_stages
from neurosieve.pipelines.run import execute
from neurosieve.pipelines.settings import StudySettings
from neurosieve.pipelines.stages.manifest import STATE_FOLDER
from neurosieve.pipelines.stages.stage import Job, Stage, in_order
from neurosieve.pipelines.studies.common import MEASURED_COVARIATES, scanned_participants
from neurosieve.pipelines.studies.context import Context
from neurosieve.pipelines.studies.recipe import TEMPLATE_SETTINGS, measuring_settings

_WHERE_THE_DATA_ARE = ("rest.fmriprep", "rest.timeseries", "subfields.subjects_dir")
_BEFORE_THESE_EXISTED = {"subfields.remove_cortex": False}
"""How a release without one of these settings measured."""


def extract_features(
    model: TrainedModel, root: Path, arguments: Namespace
) -> tuple[Inputs, Path | None]:
    """The features, and the dataset's participants table. Derivatives go to `--out`/derivatives."""
    if "study" not in model.provenance:
        raise InputError(
            "This model was trained on a table, so it does not know how to process scans. Give it"
            " a table of the same features."
        )
    state, output_dir = arguments.out / STATE_FOLDER, arguments.out / "derivatives"
    settings = model_settings(model, arguments, state)
    dataset = selected_dataset(root, arguments, [settings])
    context = Context(settings, dataset, output_dir)
    planned = {stage.name: stage for stage in study_stages(context)}
    names = model.provenance["feature_stages"]
    if any(name not in planned for name in names):
        raise InputError(f"{root} has no scans that give the model's features ({listed(names)}).")
    _check_covariates(model, context)
    stages = [
        _within(planned[name], schema.layout, state) if schema.layout else planned[name]
        for name, schema in zip(names, model.schemas, strict=True)
    ]
    plan = Plan(dataset, output_dir, {context.name: in_order(stages)})
    finished = execute(plan, arguments).finished

    lost = {
        session: why
        for stage in stages
        for session, why in Job(stage, None, finished).exclusions.items()
    }
    if failed := [stage for stage in stages if not finished[stage.name, None].usable]:
        causes = [*lost.values(), *(manifest.error for manifest in finished.values())]
        raise InputError(
            f"{failed[0].title} failed. {listed(dict.fromkeys(filter(None, causes)), 3)}"
        )
    features = [load_features(finished[stage.name, None].outputs["features"]) for stage in stages]
    given = {session for stage in plan.stages for session in stage.sessions or ()}
    lost |= dict.fromkeys(set(dataset.sessions) - given, "No scan for this study.")
    lost |= context.left_out
    exclusions = [{**session.ids, "reason": reason} for session, reason in lost.items()]
    return Inputs(features, exclusions), dataset.participants


def _check_covariates(model: TrainedModel, context: Context) -> None:
    """Refuse a table that will not do now, not after the scans have been processed."""
    asked = {
        name: kind for name, kind in model.covariates.items() if name not in MEASURED_COVARIATES
    }
    if asked and context.dataset.participants is None:
        raise InputError(f"The model adjusts for {listed(asked)}: give them with --participants.")
    if asked:
        people = scanned_participants(context)
        encode(people.rename(columns={find_column(people, name): name for name in asked}), asked)


def model_settings(model: TrainedModel, arguments: Namespace, state: Path) -> StudySettings:
    flat, overrides = flatten(dict(model.provenance["study"])), parse_assignments(arguments.set)
    for key in _WHERE_THE_DATA_ARE:
        if flat.get(key) and key not in overrides:
            raise InputError(
                f"The model's cohort came from {flat[key]}. Say where the new one is:"
                f" --set {key}=PATH."
            )
    flat, template_key = _BEFORE_THESE_EXISTED | flat, TEMPLATE_SETTINGS.get(flat["preset"], "")
    if model.template is not None:
        content = model.template.tobytes()
        suffix = ".nii.gz" if content.startswith(b"\x1f\x8b") else ".nii"
        path = state / f"template{suffix}"
        with replacing(path) as partial:
            partial.write_bytes(content)
        flat[template_key] = path
    settings = validated(StudySettings, flat | overrides)
    used = measuring_settings(settings)
    changed = [key for key in used if key in flat and used[key] != json.dumps(flat[key])]
    if template_key in overrides and overrides[template_key] != flat[template_key]:
        changed.append(template_key)
    if changed:
        raise InputError(
            f"The model only fits scans that are processed like its own, so {listed(changed)}"
            " cannot change. Train a model with the other setting."
        )
    return settings


def _within(stack: Stage, layout: VoxelLayout, state: Path) -> Stage:
    """The model's voxels, not those that the new cohort would choose."""
    masks = save_masks(state / f"{stack.name}_mask.nii.gz", layout)
    return replace(stack, inputs=lambda job: stack.inputs(job) | {"masks": masks})
