import subprocess
import sys

import pytest

from neurosieve.methods.errors import InputError
from neurosieve.pipelines.cli import main, parse
from neurosieve.pipelines.options import parse_assignments
from neurosieve.pipelines.plan import make_plan, study_settings
from neurosieve.pipelines.settings import load_study
from neurosieve.pipelines.studies import PRESETS


def test_help_needs_no_scientific_stack():
    code = "import sys, neurosieve.pipelines.cli as c; c.build_parser(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "nipype", "pydantic"} & set(modules)


def test_kernels_load_without_a_home_or_a_writable_installation(tmp_path):
    """A file stands where each cache folder would be, since root may write anywhere else."""
    (tmp_path / "__pycache__").touch()
    (tmp_path / "kernel.py").write_text("import numba\n@numba.njit(cache=True)\ndef f(): return 7")
    (tmp_path / "tmp").mkdir()
    code = (
        "import neurosieve.pipelines.environment as e; e.prepare_environment();"
        " import kernel, matplotlib.font_manager; print(kernel.f())"
    )
    homeless = {"HOME": str(tmp_path / "__pycache__/home"), "TMPDIR": str(tmp_path / "tmp")}
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=homeless, capture_output=True
    )
    assert (done.stdout, done.stderr) == (b"7\n", b"")
    assert not list((tmp_path / "tmp").iterdir())


@pytest.mark.parametrize(
    "line",
    [
        "in out participant --participant_label 01 02 --n_cpus 3",
        "run in out --participant-label 01 02 --nprocs 3 participant",
    ],
)
def test_bids_app_spellings(line):
    parsed = parse(line.split())
    assert (parsed.command, parsed.level, parsed.participant_label, parsed.nprocs) == (
        "run",
        "participant",
        ["01", "02"],
        3,
    )


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_and_its_papers_settings_are_valid(preset):
    assert not load_study(preset).learning.as_published
    assert load_study(preset, as_published=True).learning.as_published


@pytest.mark.parametrize(
    ("assignment", "cause"),
    [
        ("rest.fwhm=4", "Unknown setting 'rest.fwhm'. Did you mean rest.fwhm_mm"),
        ("permutations=9", "Did you mean stats.permutations, learning.permutations"),
        ("lerning.cv=site", "Did you mean learning.cv"),
        ("learning.cv=leave", "Setting learning.cv = 'leave'"),
        ("rest.drop_volumes=-1", "Setting rest.drop_volumes = -1"),
        ("rest", "takes key=value"),
    ],
)
def test_a_wrong_setting_is_named(assignment, cause):
    with pytest.raises(InputError, match=cause):
        load_study("rest-rfe-rf", parse_assignments([assignment]))


def test_a_file_extends_a_preset_and_set_has_the_last_word(tmp_path):
    path = tmp_path / "my study.toml"
    path.write_text(
        'extends = "rest-rfe-rf"\n[rest]\natlas = "a.nii"\nfwhm_mm = 4\ndrop_volumes = 2\n'
    )
    settings = load_study(
        str(path), parse_assignments(["rest.drop_volumes=5", "rest.band=[0.01, 0.1]"])
    )
    assert (settings.name, settings.learning.model) == ("my-study", "rfe-rf")
    rest = settings.rest
    assert (rest.atlas, rest.fwhm_mm, rest.drop_volumes, rest.band) == (
        tmp_path / "a.nii",
        4,
        5,
        (0.01, 0.1),
    )


def test_covariates_replace_the_presets_but_for_head_size():
    (settings,) = study_settings(
        parse(["check", "in", "--study", "vbm-svm-rfe", "--covariates", "sex"])
    )
    assert (*settings.learning.covariates, *settings.learning.optional_covariates) == (
        "sex",
        "tiv_ml",
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--target diagnosys", "Did you mean diagnosis"),
        ("--target diagnosis --positive bipolar", "bipolar"),
        ("--covariates height", "no column 'height'"),
        ("--study rest-rfe-rf", "no scans for rest-rfe-rf"),
        ("--study nonsense", "not a TOML file"),
    ],
)
def test_a_wrong_request_is_refused_before_any_work(cohort, tmp_path, capsys, options, cause):
    assert main(["run", str(cohort), str(tmp_path / "out"), *options.split()]) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_the_input_is_no_place_for_outputs(cohort, capsys):
    assert main(["run", str(cohort), str(cohort / "out")]) == 2
    assert "is in the input dataset" in capsys.readouterr().err


def test_the_exclusion_list_keeps_people_from_every_stage(cohort, tmp_path):
    (tmp_path / "bad.txt").write_text("participant_id\treason\n# seen\n03\tringing\nsub-04\n")
    plan = make_plan(
        parse(["check", str(cohort), "--set", f"exclude={tmp_path / 'bad.txt'}"]), tmp_path
    )
    people = {s.participant_id for stage in plan.stages for s in stage.sessions or ()}
    assert people == {f"sub-0{n}" for n in (1, 2, 5, 6, 7, 8)}
