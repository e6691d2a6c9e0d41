"""A voxel set on disk gives the result of one in memory, and is never read whole."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from neurosieve.interfaces.storage import load_features, save_features
from neurosieve.methods.features import RowView, VoxelLayout
from neurosieve.methods.validation import runner, trained

ROWS = np.array([4, 0, 2])


@pytest.mark.parametrize(
    "key",
    [1, np.s_[1:], ROWS, np.s_[:, 2:5], np.s_[ROWS, 2:5], np.s_[:, ROWS], np.ix_(ROWS, [7, 1])],
)
def test_a_view_of_a_view_is_indexed_as_an_array_is(simulate, tmp_path, key):
    features = simulate("voxels")
    mapped = load_features(save_features(features, tmp_path / "maps"))
    view, array = (
        one.take(range(35, 0, -2)).take(range(1, 9)).values for one in (mapped, features)
    )
    assert isinstance(view, RowView)
    np.testing.assert_array_equal(view[key], array[key], strict=True)
    np.testing.assert_array_equal(view, array)


@pytest.mark.parametrize("screening", ["best", "clusters"])
def test_dropping_people_copies_nothing(cli, simulate, tmp_path, monkeypatch, screening):
    features = simulate("voxels")
    features.rows.loc[3, "group"] = None
    features.rows[1:].to_csv("people.csv", index=False)
    save_features(replace(features, rows=features.rows[["participant_id"]]), tmp_path / "all")
    save_features(features.take([1, 2, *range(4, 36)]), tmp_path / "kept")
    options = f"--target group --model svm --cv kfold --set folds=3 screening={screening}"
    monkeypatch.setattr("neurosieve.interfaces.learning.brain.save_voxels", lambda *_: None)
    cli(f"classify kept.npy --out kept {options}")
    with monkeypatch.context() as patch:
        patch.setattr(RowView, "__array__", lambda *_, **__: pytest.fail("Read whole."))
        cli(f"classify all.npy --participants people.csv --out all {options}")
    cli("predict kept all.npy --out kept/new")
    monkeypatch.setattr(trained, "_CELLS_AT_ONCE", 5 * 216)
    cli("predict all all.npy --out all/new")
    for name in ("predictions.tsv", "new/predictions.tsv"):
        tables = (pd.read_csv(f"{folder}/{name}", sep="\t") for folder in ("all", "kept"))
        pd.testing.assert_frame_equal(*tables)


def test_workers_can_screen_clusters_on_a_large_grid(simulate, validate, tmp_path, monkeypatch):
    masks = np.zeros((1, 70, 70, 70), bool)
    masks[0, :6, :6, :6] = True
    features = replace(
        simulate("voxels"), layout=VoxelLayout(masks, np.diag([4, 4, 4, 1]), ("GM",))
    )
    mapped = load_features(save_features(features, tmp_path / "maps")).take(range(1, 36))
    options = {"model": "linear", "screening": "clusters", "cv": "kfold", "folds": 5}
    alone = validate(features.take(range(1, 36)), **options)
    monkeypatch.setattr(runner, "_WORTH_A_POOL_SECONDS", 0)
    shared = validate(mapped, runner=runner.Runner(nprocs=2), **options)
    np.testing.assert_array_equal(shared.scores, alone.scores)
