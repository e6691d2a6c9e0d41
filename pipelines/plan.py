"""From a command line to the stages that it asks for."""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from neurosieve.interfaces.files import read_json
from neurosieve.interfaces.tables import squash
from neurosieve.methods.errors import InputError, listed
from neurosieve.pipelines.environment import imported
from neurosieve.pipelines.inputs.dataset import Dataset, Session, index_dataset
from neurosieve.pipelines.inputs.exclusion import excluded_names
from neurosieve.pipelines.inputs.selection import select
from neurosieve.pipelines.options import parse_assignments
from neurosieve.pipelines.output_folder import prepare_output_folder
from neurosieve.pipelines.settings import StudySettings, load_study
from neurosieve.pipelines.stages.manifest import read_manifest
from neurosieve.pipelines.stages.stage import Stage, in_order
from neurosieve.pipelines.studies import PRESETS
from neurosieve.pipelines.studies.context import Context, Contrast

_USUAL_TARGETS = ("diagnosis", "group", "dx")
_HEAD_SIZE = ("tiv_ml", "tbv_ml")


@dataclass
class Plan:
    dataset: Dataset
    output_dir: Path
    studies: dict[str, list[Stage]] = field(default_factory=dict)
    """The stages of each study that can run, in order."""
    unsupported: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    level: str | None = None
    left_out: dict[Session, str] = field(default_factory=dict)
    """The sessions on a study's exclusion list, with the reason."""

    @property
    def stages(self) -> list[Stage]:
        return in_order(stage for stages in self.studies.values() for stage in stages)

    def prepare_folder(self, work_dir: Path | None) -> None:
        prepare_output_folder(self.output_dir, self.dataset.root, self.dataset.simulated, work_dir)


def selected_dataset(root: Path, arguments: Namespace, studies: Iterable[StudySettings]) -> Dataset:
    """Studies share stages, so a file on one's exclusion list is hidden from all."""
    dataset = index_dataset(root)
    return select(
        replace(dataset, participants=arguments.participants or dataset.participants),
        arguments.participant_label,
        arguments.session_label,
        arguments.task_id,
        arguments.bids_filter_file,
        {name for path in {s.exclude for s in studies} for name in excluded_names(path, dataset)},
    )


def study_stages(context: Context) -> list[Stage]:
    """Empty if the dataset has nothing for this study."""
    return in_order(imported(f"{PRESETS[context.settings.preset]}:plan")(context))


def study_settings(arguments: Namespace, as_published: bool = False) -> list[StudySettings]:
    overrides = parse_assignments(arguments.set)
    studies = []
    for name in dict.fromkeys(arguments.study or PRESETS):
        settings = load_study(name, overrides, as_published)
        if arguments.covariates:
            # They replace the preset's defaults, but volumes are always adjusted for head size.
            head_size = [c for c in settings.learning.optional_covariates if c in _HEAD_SIZE]
            chosen = {
                "learning.covariates": arguments.covariates,
                "learning.optional_covariates": head_size,
            }
            settings = load_study(name, overrides | chosen, as_published)
        studies.append(settings)
    return studies


def make_plan(arguments: Namespace, output_dir: Path, level: str | None = None) -> Plan:
    studies = study_settings(arguments, as_published=arguments.command == "reproduce")
    plan = Plan(selected_dataset(arguments.bids, arguments, studies), output_dir, level=level)
    contrast = None if level == "participant" else _contrast(arguments, plan.dataset)
    if contrast is None and level != "participant":
        plan.notes.append("No --target was given, so there are features but no classifier.")
    stopped: dict[str, list[str]] = defaultdict(list)
    for settings in studies:
        context = Context(settings, plan.dataset, output_dir, contrast)
        if context.name in plan.studies:
            raise InputError(f"Two studies are both called {context.name!r}.")
        try:
            stages = study_stages(context)
        except InputError as error:
            if contrast is None or _asks_for_a_model(arguments):
                raise
            stages = study_stages(replace(context, contrast=None))
            stopped[str(error)].append(context.name)
        if not stages:
            plan.unsupported.append(context.name)
            continue
        if level == "participant":
            is_part = arguments.participant_label or displaces_cohort(plan, stages, arguments)
            stages = _participant_level(stages, gather=not is_part)
            if not any(stage.gathers for stage in stages):
                plan.notes.append(f"The features of {context.name} are gathered at level `group`.")
        plan.studies[context.name] = stages
        plan.left_out |= context.left_out
    plan.notes += [f"Only features for {listed(names)}. {why}" for why, names in stopped.items()]
    return plan


def displaces_cohort(plan: Plan, stages: Sequence[Stage], arguments: Namespace) -> bool:
    """Whether gathering would put a few sessions, or another dataset, in the place of a cohort."""
    chosen = {session.label for session in plan.dataset.sessions}
    cohort = {label for stage in stages if stage.gathers for label in _gathered(plan, stage)}
    is_subset = arguments.participant_label or arguments.session_label
    return len(cohort - chosen) > (0 if is_subset else len(cohort) / 2)


def _gathered(plan: Plan, stage: Stage) -> list[str]:
    """The sessions in the table that this stage last wrote."""
    manifest = read_manifest(plan.output_dir, stage.name, "cohort")
    table = manifest and manifest.outputs.get("features")
    if not table or not (sidecar := table.with_suffix(".json")).exists():
        return []
    rows = read_json(sidecar)["Rows"]
    return [Session(row["participant_id"], row.get("session_id")).label for row in rows]


def _asks_for_a_model(arguments: Namespace) -> bool:
    """If so, a target that does not work is an error; a target that we only guessed is not."""
    return (
        any((arguments.target, arguments.positive, arguments.negative, arguments.covariates))
        or any(assignment.startswith("learning.") for assignment in arguments.set)
        or arguments.command == "reproduce"
    )


def usual_target(columns: Iterable[str]) -> str | None:
    spelling = {squash(name): name for name in columns}
    return next((spelling[name] for name in _USUAL_TARGETS if name in spelling), None)


def _contrast(arguments: Namespace, dataset: Dataset) -> Contrast | None:
    target = arguments.target
    if target is None and dataset.participants is not None:
        target = usual_target(dataset.people.columns)
    if target is not None:
        return Contrast(target, tuple(arguments.positive), tuple(arguments.negative))
    if arguments.positive or arguments.negative:
        raise InputError("--positive and --negative name values of a column: give it as --target.")
    return None


def _participant_level(stages: list[Stage], gather: bool) -> list[Stage]:
    """Jobs for a few people may run side by side, so only a run for everyone gathers tables."""
    return [
        stage
        for stage in stages
        if not stage.needs_cohort
        or (gather and stage.gathers and not any(need.needs_cohort for need in stage.needs))
    ]
