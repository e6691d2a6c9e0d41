"""From COBRE's layout and phenotype file to the subfield paper's tables."""

import numpy as np
import pandas as pd
import pytest

from neurosieve.methods.subregions.names import FREESURFER_FEATURES
from neurosieve.pipelines.cli import main

PEOPLE = [f"00400{n:02d}" for n in range(17)]
QUICK = ["--nprocs", "1", "--set", "learning.compare=[svm]", "learning.published_shuffles=3"]


@pytest.fixture
def cobre(tmp_path):
    rows = ['"","Current Age","Gender","Handedness","Subject Type","Diagnosis"']
    for n, person in enumerate(PEOPLE[:-1]):
        group = '"Patient","295.3"' if n % 2 else '"Control","None"'
        rows.append(
            f'"{person}",{20 + n * 7 % 23},"{"Male" if n % 3 else "Female"}","Right",{group}'
        )
    rows.append(",".join([PEOPLE[-1], *["Disenrolled"] * 5]))
    root = tmp_path / "download"
    for person in PEOPLE:
        (root / "COBRE" / person / "session_1/anat_1").mkdir(parents=True)
        (root / "COBRE" / person / "session_1/anat_1/mprage.nii.gz").touch()
    (root / "COBRE_phenotypic_data.csv").write_text("\n".join(rows))
    return root


def reproduce(source, out, *options):
    return main(
        ["reproduce", "subfields-sbe-svm", str(source), str(out), *QUICK, *map(str, options)]
    )


def test_cobres_layout_and_its_subjects_directory_give_the_same_tables(
    cobre, finished_subject, tmp_path
):
    (subjects,) = {finished_subject(person).parent for person in PEOPLE}
    imported = ("--set", "subfields.engine=import", f"subfields.subjects_dir={subjects}")
    assert reproduce(cobre, tmp_path / "a", *imported) == 0
    assert (
        reproduce(subjects, tmp_path / "b", "--participants", cobre / "COBRE_phenotypic_data.csv")
        == 0
    )
    a, b = (next((tmp_path / out).rglob("reproduction.tsv")) for out in "ab")
    table = pd.read_csv(a, sep="\t")
    pd.testing.assert_frame_equal(table, pd.read_csv(b, sep="\t"), atol=1e-6)
    accuracy = table[table["metric"] == "accuracy"].set_index("label")
    assert accuracy.loc["SBE", "published"] == 0.8175
    assert accuracy.loc[["SBE", "Full feature set"]].notna().all(axis=None)
    assert np.isnan(accuracy.loc["KNN", "nested"])
    post_hoc = (pd.read_csv(one.parents[1] / "post-hoc/groups.tsv", sep="\t") for one in (a, b))
    pd.testing.assert_frame_equal(*post_hoc, rtol=1e-4)
    page = (a.parent / "report.html").read_text()
    assert "Here: 16 people" in page and "Setting learning.compare" in page


def test_on_noise_the_papers_procedure_scores_and_the_nested_one_does_not(tmp_path):
    table = pd.DataFrame(
        np.random.default_rng(0).normal(size=(60, 46)), columns=FREESURFER_FEATURES
    )
    table.insert(0, "group", ["patient", "control"] * 30)
    table.to_csv(tmp_path / "noise.csv", index_label="id")
    assert reproduce(tmp_path / "noise.csv", tmp_path / "out") == 0
    rows = pd.read_csv(next(tmp_path.rglob("reproduction.tsv")), sep="\t")
    sbe = rows.set_index(["label", "metric"]).loc["SBE", "accuracy"]
    assert min(sbe["as_published"], sbe["shuffled"]) > 0.7 > 0.65 > sbe["nested"]


def test_without_the_46_volumes_it_says_how_to_get_them(cobre, tmp_path, capsys):
    assert reproduce(cobre, tmp_path / "out") == 2
    assert "subfields.atlas=freesurfer" in capsys.readouterr().err
    assert reproduce(cobre / "COBRE_phenotypic_data.csv", tmp_path / "out") == 2
    assert "lacks left_" in capsys.readouterr().err


def test_a_tables_rows_are_chosen_as_scans_are(tmp_path, capsys):
    values = np.random.default_rng(0).normal(size=(28, 46))
    values[:, 40:] = np.nan
    ids = [f"sub-{n:02}_ses-{visit}" for visit in "ab" for n in range(14)]
    table = pd.DataFrame(values, ids, FREESURFER_FEATURES).assign(group=["SZ", "HC"] * 14)
    table.to_csv(path := tmp_path / "table.csv", index_label="id")
    (tmp_path / "bad.txt").write_text("03 moved\nsub-04/anat/sub-04_run-1_T1w.nii.gz\n")
    chosen = ["--session-label", "b", "--participant-label", *(f"{n:02}" for n in range(12))]
    assert reproduce(path, tmp_path / "out", f"exclude={tmp_path / 'bad.txt'}", *chosen) == 0
    folder = tmp_path / "out/group/subfields-sbe-svm"
    used = pd.read_table(folder / "predictions.tsv")
    assert used["participant_id"].tolist() == [f"sub-{n:02}" for n in range(12) if n != 3]
    assert set(used["session_id"]) == {"ses-b"}
    assert "moved" in (folder / "tables/exclusions.tsv").read_text()
    assert "46 could not be used" in (folder / "reproduction/report.html").read_text()
    assert reproduce(path, tmp_path / "out", "--session-label", "c") == 2
    assert "has no session_id c" in capsys.readouterr().err
