"""`neurosieve classify` and `neurosieve regress`: validated models of saved features."""

from argparse import Namespace
from pathlib import Path

from neurosieve.interfaces.learning.analysis import Analysis, run_analysis
from neurosieve.interfaces.learning.inputs import read_inputs
from neurosieve.interfaces.learning.reading import read_results
from neurosieve.interfaces.learning.results import RESULT_ENTRIES
from neurosieve.interfaces.learning.sections import summary_lines
from neurosieve.interfaces.reports.page import SIMULATED
from neurosieve.interfaces.tables import read_written_table
from neurosieve.methods.errors import listed
from neurosieve.methods.validation.settings import LearningSettings
from neurosieve.pipelines.console import progress, say
from neurosieve.pipelines.options import parse_assignments, validated
from neurosieve.pipelines.result_folder import publishing
from neurosieve.pipelines.stages.limits import usable_cores
from neurosieve.pipelines.stages.manifest import STATE_FOLDER


def classify(arguments: Namespace) -> int:
    analysis = Analysis(arguments.target, arguments.positive, arguments.negative)
    return _validate(arguments, analysis)


def regress(arguments: Namespace) -> int:
    return _validate(arguments, Analysis(arguments.target, continuous=True))


def learning_settings(arguments: Namespace) -> LearningSettings:
    """`--set` takes its keys with or without `learning.`, and the named options win."""
    assigned = parse_assignments(arguments.set)
    model, *others = (name for names in arguments.model for name in names.split(","))
    named = {
        "model": model,
        "compare": others or None,
        "cv": arguments.cv,
        "permutations": arguments.permutations,
        "covariates": arguments.covariates or None,
        "seed": arguments.seed,
    }
    return validated(
        LearningSettings,
        {key.removeprefix("learning."): value for key, value in assigned.items()}
        | {key: value for key, value in named.items() if value is not None},
    )


def _validate(arguments: Namespace, analysis: Analysis) -> int:
    settings = learning_settings(arguments)
    inputs = read_inputs(arguments.features, arguments.participants, settings.ignore_columns)
    inputs.claim_confounds(settings.keep_columns)
    entries = [*settings.models[1:], *RESULT_ENTRIES]
    with publishing(arguments.out, "analysis", entries) as staging, progress("Fits") as advance:
        run_analysis(
            inputs,
            analysis,
            settings,
            staging,
            nprocs=arguments.nprocs or usable_cores(),
            checkpoint_dir=arguments.out / STATE_FOLDER / "checkpoints",
            progress=advance,
        )
    _summarise(arguments.out)
    return 0


def _summarise(folder: Path) -> None:
    results = read_results(folder)
    if results["simulated"]:
        say(SIMULATED, "yellow")
    if columns := results["excluded_columns"]:
        say(f"Not features: {listed(f'{name} ({why})' for name, why in columns.items())}.")
    if people := results["exclusions"]:
        reasons = (f"{person['participant_id']} ({person['reason']})" for person in people)
        say(f"Left out: {listed(reasons, 5)}.")
    for line in (*results["notes"], *summary_lines(results)):
        say(line)
    if "comparison" in results:
        table = read_written_table(folder / "tables" / "comparison.tsv")
        say(table.to_string(index=False, float_format="{:.3f}".format))
    say(f"Report: {folder / 'report.html'}")
