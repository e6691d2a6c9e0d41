"""`check` on simulated scans, and on real datasets' layouts, whose images are mostly empty."""

import re
import tarfile

import pytest

from neurosieve.pipelines.cli import main


@pytest.fixture
def unpack(real_data, tmp_path):
    def layout(name):
        with tarfile.open(real_data("bids-layouts") / f"{name}.tar.gz") as archive:
            archive.extractall(tmp_path, filter="data")
        return tmp_path / name

    return layout


def test_it_says_what_can_run(cohort, capsys):
    assert main(["check", str(cohort)]) == 0
    said = capsys.readouterr().out
    assert "vbm-svm-rfe: 8 of 8" in said
    assert "rest-rfe-rf: no scans" in said


def test_every_example_layout_gets_its_own_count_of_each_kind_of_scan(unpack, capsys):
    layouts = [folder for folder in unpack("bids-examples").iterdir() if folder.is_dir()]
    assert len(layouts) == 33
    patterns = {
        "vbm-svm-rfe": "anat/*_T1w.nii*",
        "rest-rfe-rf": "func/*_task-rest*_bold.nii*",
        "tbss-ga-ann": "dwi/*_dwi.nii*",
    }
    for root in layouts:
        assert main(["check", str(root)]) == 1, root.name
        said = capsys.readouterr().out
        for study, pattern in patterns.items():
            scans = list(root.glob(f"sub-*/**/{pattern}"))
            sessions = len({scan.parent for scan in scans})
            expected = rf"\d+ of {sessions} sessions" if sessions else "no scans"
            assert re.search(f"{study}: {expected}", said), (root.name, study)
            if scans and not any(scan.stat().st_size for scan in scans):
                assert f"{study}: 0 of" in said and "is empty" in said, root.name


def test_four_groups_are_named_once_and_never_lumped(unpack, capsys):
    root = str(unpack("ds000030"))
    assert main(["check", root]) == 1
    said = capsys.readouterr().out
    assert "272 participants" in said
    assert said.count("has 4 groups (ADHD, BIPOLAR, CONTROL, SCHZ)") == 1
    main(["check", root, "--positive", "SCHZ", "--negative", "CONTROL"])
    assert "4 groups" not in capsys.readouterr().out


def test_a_task_that_is_not_rest_is_offered(unpack, capsys):
    assert main(["check", str(unpack("ds004302"))]) == 1
    said = capsys.readouterr().out
    assert "71 participants" in said
    assert "*_T1w.nii.gz is empty" in said
    assert "AVH+" in said
    assert "--task-id can name one of speech" in said
