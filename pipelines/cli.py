"""The command line. It imports nothing heavy until a command runs."""

import argparse
import errno
import signal
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn

from neurosieve.methods.errors import InputError
from neurosieve.pipelines.environment import imported, prepare_environment
from neurosieve.pipelines.studies import PRESETS

Parser = argparse.ArgumentParser
_LEVELS = ("participant", "group")


def _path(text: str) -> Path:
    return Path(text).expanduser().resolve()


def _at_least(minimum: float, kind: Callable[[str], Any]) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not (value := kind(text)) >= minimum:
            raise argparse.ArgumentTypeError(f"must be at least {minimum}")
        return value

    return number


def _many(parser: Parser, *flags: str, **details: Any) -> None:
    parser.add_argument(*flags, nargs="+", action="extend", default=[], **details)


def _add_output(parser: Parser) -> None:
    parser.add_argument("out", metavar="OUT", type=_path, help="the output folder")


def _add_settings(parser: Parser) -> None:
    _many(parser, "--set", metavar="KEY=VALUE", help="change a setting, such as learning.cv=kfold")


def _add_contrast(parser: Parser, required: bool = False, groups: bool = True) -> None:
    parser.add_argument("--target", metavar="COLUMN", required=required, help="what to predict")
    if groups:
        _many(parser, "--positive", metavar="VALUE", help="the patients' label")
        _many(parser, "--negative", metavar="VALUE", help="the comparison group's label")
    _many(parser, "--covariates", metavar="COLUMN", help="regressed out inside each fold")


def _add_selection(parser: Parser) -> None:
    _many(
        parser,
        "--participant-label",
        "--participant_label",
        metavar="LABEL",
        help="only these people",
    )
    _many(parser, "--session-label", "--session_label", metavar="LABEL", help="only these sessions")
    parser.add_argument(
        "--task-id", "--task_id", metavar="T", help="the BOLD task (default: rest*)"
    )
    parser.add_argument(
        "--bids-filter-file", "--bids_filter_file", metavar="F", type=_path, help="as fMRIPrep's"
    )


def _add_resources(parser: Parser, imaging: bool = True) -> None:
    parser.add_argument(
        "--nprocs", "--n_cpus", "--n-cpus", metavar="N", type=_at_least(1, int),
        help="cores to use (default: all that this process may use)",
    )  # fmt: skip
    if imaging:
        parser.add_argument(
            "--mem", "--mem_gb", metavar="GB", type=_at_least(0.5, float), help="memory to use"
        )
        parser.add_argument(
            "-w", "--work-dir", metavar="DIR", type=_path, help="keep intermediate files here"
        )


def _add_studies(parser: Parser) -> None:
    parser.add_argument("bids", metavar="BIDS", type=_path, help="the dataset; never written to")
    _many(
        parser, "--study", metavar="S",
        help=f"{', '.join(PRESETS)}, or a TOML file (default: each that the data support)",
    )  # fmt: skip
    _add_request(parser)


def _add_request(parser: Parser) -> None:
    parser.add_argument(
        "--participants",
        metavar="TABLE",
        type=_path,
        help="in place of the dataset's participants.tsv",
    )
    _add_contrast(parser)
    _add_selection(parser)
    _add_settings(parser)


def _add_run(parser: Parser) -> None:
    _add_studies(parser)
    _add_output(parser)
    parser.add_argument("level", nargs="?", choices=_LEVELS, help="default: both")
    _add_resources(parser)
    parser.add_argument("--skip_bids_validator", action="store_true", help=argparse.SUPPRESS)


def _add_submit(parser: Parser) -> None:
    _add_run(parser)
    parser.add_argument("--profile", metavar="P", default="slurm", help="slurm, or a TOML file")
    parser.add_argument(
        "--plugin", metavar="NAME", help="a Nipype plugin, such as SGEGraph, in place of Slurm"
    )
    parser.add_argument("--dry-run", action="store_true", help="show the scripts; submit nothing")


def _add_reproduce(parser: Parser) -> None:
    parser.add_argument("study", metavar="STUDY", nargs=1, help=", ".join(PRESETS))
    parser.add_argument(
        "input",
        metavar="INPUT",
        type=_path,
        help="BIDS, COBRE, a feature table or FreeSurfer's subjects",
    )
    _add_output(parser)
    _add_request(parser)
    _add_resources(parser)


def _add_settings_help(parser: Parser) -> None:
    parser.add_argument("study", metavar="STUDY", help=f"{', '.join(PRESETS)}, or a TOML file")
    parser.add_argument(
        "prefix", nargs="?", default="", help="only keys that begin so, such as rest"
    )


def _add_job(parser: Parser) -> None:
    parser.add_argument("submission", type=_path)
    parser.add_argument("batch", type=int)
    parser.add_argument("task", type=int)


def _add_demo(parser: Parser) -> None:
    _add_output(parser)
    parser.add_argument(
        "--subjects", metavar="N", type=_at_least(8, int), default=12, help="default: 12"
    )
    _many(parser, "--study", metavar="S", choices=list(PRESETS), help="default: all but TBSS")
    _add_settings(parser)
    _add_resources(parser)


def _add_learning(parser: Parser, groups: bool) -> None:
    parser.add_argument(
        "features",
        metavar="FEATURES",
        nargs="+",
        type=_path,
        help="a table with a row per person; several are fused",
    )
    parser.add_argument("--participants", metavar="TABLE", type=_path, help="labels and covariates")
    _add_contrast(parser, required=True, groups=groups)
    _many(parser, "--model", metavar="M", required=True, help="such as sbe-svm, svm-rfe or rfe-rf")
    parser.add_argument("--out", metavar="DIR", type=_path, required=True, help="for the result")
    parser.add_argument("--cv", choices=("loo", "kfold", "site"), help="default: loo")
    parser.add_argument("--permutations", metavar="N", type=_at_least(0, int), help="default: 0")
    parser.add_argument("--seed", metavar="N", type=_at_least(0, int), help="default: 0")
    _add_resources(parser, imaging=False)
    _add_settings(parser)


def _add_predict(parser: Parser) -> None:
    parser.add_argument("model", metavar="MODEL", type=_path, help="model.npz, or its folder")
    parser.add_argument(
        "input", metavar="INPUT", nargs="+", type=_path, help="the features, or a BIDS folder"
    )
    parser.add_argument("--out", metavar="DIR", type=_path, required=True, help="for the result")
    parser.add_argument("--participants", metavar="TABLE", type=_path, help="covariates and sites")
    _add_selection(parser)
    _add_settings(parser)
    _add_resources(parser)


_COMMANDS: dict[str, tuple[str, Callable[[Parser], None], str]] = {
    "demo": ("simulate a small cohort and run the pipeline on it", _add_demo, "demo:demo"),
    "check": ("say what a dataset supports and what is wrong with it", _add_studies, "check:check"),
    "run": ("from raw BIDS scans to features and validated models", _add_run, "run:run"),
    "classify": (
        "validate a classifier on a feature table",
        lambda parser: _add_learning(parser, groups=True),
        "classify:classify",
    ),
    "regress": (
        "validate a model of a continuous target",
        lambda parser: _add_learning(parser, groups=False),
        "classify:regress",
    ),
    "predict": ("score new people with a saved model", _add_predict, "predict:predict"),
    "reproduce": (
        "a paper's procedure, beside its figures and nested ones",
        _add_reproduce,
        "reproduce:reproduce",
    ),
    "submit": ("as run, but as jobs on a cluster", _add_submit, "cluster.submit:submit"),
    "status": ("show what is done, running and failed", _add_output, "status:status"),
    "settings": (
        "list the keys that --set takes",
        _add_settings_help,
        "settings_help:show_settings",
    ),
    "job": ("one task of a submission (its scripts call this)", _add_job, "cluster.job:job"),
}


def build_parser() -> Parser:
    parser = Parser(
        prog="neurosieve",
        description="From raw T1, resting fMRI and diffusion scans to validated classifiers.",
        epilog="As a BIDS App: neurosieve BIDS OUT participant|group [options of run]",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('neurosieve')}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, (summary, add_arguments, handler) in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        add_arguments(command)
        command.set_defaults(handler=f"neurosieve.pipelines.{handler}")
    return parser


def parse(argv: Sequence[str]) -> argparse.Namespace:
    argv = list(argv)
    if argv and argv[0] not in _COMMANDS and (set(argv) & set(_LEVELS) or Path(argv[0]).is_dir()):
        argv.insert(0, "run")
    parser = build_parser()
    arguments, extra = parser.parse_known_args(argv, argparse.Namespace(argv=argv))
    # argparse loses an optional positional that comes after an option.
    if extra and extra[0] in _LEVELS and getattr(arguments, "level", "") is None:
        arguments.level = extra.pop(0)
    if extra:
        parser.error(f"unrecognised arguments: {' '.join(extra)}")
    return arguments


def _interrupt(*_: object) -> NoReturn:
    raise KeyboardInterrupt


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status: 0 if all was done, 1 if a part failed, 2 for bad input, 130 if interrupted."""
    arguments = parse(sys.argv[1:] if argv is None else argv)
    prepare_environment()
    signal.signal(signal.SIGTERM, _interrupt)
    from neurosieve.pipelines.console import complain, show_log

    show_log()
    try:
        return int(imported(arguments.handler)(arguments))
    except InputError as error:
        complain(f"neurosieve: {error}")
        return 2
    except OSError as error:
        resume = " Free some space, then run it again to resume." * (error.errno == errno.ENOSPC)
        complain(f"neurosieve: {error}.{resume}")
        return 1
    except KeyboardInterrupt:
        complain("neurosieve: interrupted. Run the same command again to resume.")
        return 130
