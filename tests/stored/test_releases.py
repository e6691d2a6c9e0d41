"""What an earlier release stored opens whole.

The first archive holds its release's files for 24 simulated people: a feature set of each kind,
every model with the scores that it gave, a result, every setting, manifests and a submission.
When a format changes, add an archive of those files, and never rebuild an old one.
"""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from neurosieve.interfaces.files import read_json
from neurosieve.interfaces.learning.model_file import load_model
from neurosieve.interfaces.learning.sections import result_sections
from neurosieve.interfaces.participants import join_participants, read_participants
from neurosieve.interfaces.reports.page import render_page
from neurosieve.interfaces.storage import load_features
from neurosieve.methods.errors import InputError
from neurosieve.pipelines.cli import main, parse
from neurosieve.pipelines.options import flatten
from neurosieve.pipelines.predict_scans import model_settings
from neurosieve.pipelines.settings import load_study
from neurosieve.pipelines.stages.manifest import read_manifest

ARCHIVES = sorted(Path(__file__).parent.glob("*.zip"))


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda archive: archive.stem)
def stored(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    for archive in ARCHIVES[: ARCHIVES.index(request.param) + 1]:
        shutil.unpack_archive(archive, folder)
    return folder


def test_every_model_gives_the_scores_that_it_gave(stored):
    people = read_participants(stored / "participants.tsv")
    table, *fused = (
        join_participants(load_features(stored / name), people)[0]
        for name in ("table.tsv", "voxels.npy", "matrices.npy")
    )
    for name, scores in pd.read_table(stored / "scores.tsv").items():
        model = load_model(stored / "models" / f"{name}.npz")
        found = model.predict(fused if name == "fused" else [table]).iloc[:, -1]
        np.testing.assert_allclose(found, scores, rtol=1e-5, atol=1e-6, err_msg=name)


def test_a_models_columns_are_found_in_another_spelling(stored, tmp_path):
    table = pd.read_table(stored / "table.tsv").rename(columns=str.upper)
    table.to_csv(path := tmp_path / "new.csv", index=False)
    assert main(["predict", str(stored / "models/svm.npz"), str(path), "--out", str(tmp_path)]) == 0
    found, stored_scores = pd.read_table(tmp_path / "predictions.tsv"), stored / "scores.tsv"
    np.testing.assert_allclose(found["score"], pd.read_table(stored_scores)["svm"], rtol=1e-5)


def test_a_model_refuses_features_of_a_later_revision(stored):
    table = load_features(stored / "table.tsv")
    revised = replace(table, provenance=table.provenance | {"Revision": "2"})
    with pytest.raises(InputError, match="revision is 1; for these it is 2"):
        load_model(stored / "models/svm.npz").predict([revised])


def test_a_model_measures_new_scans_as_its_release_did(stored, tmp_path):
    study = read_json(stored / "settings.json")["subfields-sbe-svm"]
    model = replace(load_model(stored / "models/svm.npz"), provenance={"study": study})
    request = parse(["predict", "model", "bids", "--out", str(tmp_path)])
    assert not model_settings(model, request, tmp_path).subfields.remove_cortex


def test_a_result_still_makes_its_page(stored):
    auc = read_json(stored / "result/results.json")["metrics"]["auc"]
    assert f"AUC {auc:.2f}" in render_page("Result", result_sections(stored / "result"))


def test_every_setting_is_still_taken(stored):
    for preset, settings in read_json(stored / "settings.json").items():
        del settings["preset"]
        now = flatten(load_study(preset, settings).model_dump(mode="json"))
        assert settings.items() <= now.items()


def test_an_output_folder_still_tells_its_state(stored, capsys):
    out = stored / "out"
    assert read_manifest(out, "segment", "sub-01").outputs["gm"] == out / "sub-01/gm.nii.gz"
    assert main(["status", str(out)]) == 1
    assert "1 done, 1 failed" in capsys.readouterr().out
