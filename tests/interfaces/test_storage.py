import json

import numpy as np
import pandas as pd
import pytest

from neurosieve.interfaces.cohort import StackImages
from neurosieve.interfaces.files import replacing
from neurosieve.interfaces.reports.page import Link, Notice, Section, Table, render_page
from neurosieve.interfaces.reports.stored import load_sections, save_sections
from neurosieve.interfaces.storage import load_features, save_features
from neurosieve.methods.errors import InputError
from neurosieve.methods.features import FeatureSet
from neurosieve.methods.images import new_image

ROWS = pd.DataFrame({"participant_id": ["sub-01", "sub-02", "sub-03"], "tiv_ml": [1.5, 1.4, 1.3]})


@pytest.mark.parametrize(("kind", "names"), [("table", "abcd"), ("covariance", "ab")])
def test_a_feature_set_opens_as_it_was_saved(tmp_path, kind, names):
    values = np.random.default_rng(0).normal(size=(3, 4))
    values[1, 2] = np.nan
    features = FeatureSet(values, ROWS, tuple(names), kind, provenance={"Engine": "embedded"})
    opened = load_features(save_features(features, tmp_path / "set"))
    np.testing.assert_allclose(opened.values, values, rtol=1e-8)
    assert opened.rows.equals(ROWS)
    assert (opened.names, opened.kind, opened.provenance) == (
        features.names,
        kind,
        features.provenance,
    )


def test_a_table_that_was_sorted_since_is_not_paired_with_its_sidecars_rows(tmp_path):
    rows = pd.DataFrame({"participant_id": ["01", "02"], "tiv_ml": [1400, 1600]})
    path = save_features(FeatureSet(np.eye(2), rows, ("a", "b")), tmp_path / "table")
    header, *lines = path.read_text().splitlines()
    path.write_text("\n".join([header, *lines[::-1]]))
    with pytest.raises(InputError, match="no longer those of its sidecar"):
        load_features(path)


def test_a_later_format_is_refused(tmp_path):
    path = save_features(FeatureSet(np.ones((3, 1)), ROWS, ("a",)), tmp_path / "set")
    sidecar = path.with_suffix(".json")
    sidecar.write_text(json.dumps(json.loads(sidecar.read_text()) | {"FormatVersion": 99}))
    with pytest.raises(InputError, match="format version 99"):
        load_features(path)


def test_stacked_maps_keep_each_voxel_in_its_place(tmp_path):
    maps = np.random.default_rng(0).uniform(1, 2, (2, 3, 4, 5, 6)).astype(np.float32)
    maps[0, :, 0] = 0.01
    maps[1, :2, 1] = np.nan
    images = {"GM": [], "WM": []}
    for channel, volumes in zip(images, maps, strict=True):
        for index, volume in enumerate(volumes):
            images[channel].append(tmp_path / f"{channel}{index}.nii")
            new_image(volume, np.eye(4)).to_filename(images[channel][-1])
    stack = StackImages(
        images=images, rows=ROWS.to_dict("records"), threshold=0.1, stem=str(tmp_path / "set")
    )
    features = load_features(stack.run(cwd=tmp_path).outputs.features)
    assert isinstance(features.values, np.memmap)
    for channel in (0, 1):
        expected = maps[channel, 2].copy()
        expected[channel] = 0
        np.testing.assert_array_equal(
            features.layout.image(features.values[2], channel).dataobj, expected
        )


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "result.txt"
    path.write_text("old")
    with pytest.raises(OSError, match="full"), replacing(path) as partial:
        partial.write_text("half")
        raise OSError("full")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_stored_sections_render_the_same_and_text_stays_text(tmp_path):
    frame = pd.DataFrame({"<b>": [Link("<i>", "a b.html"), "<script>"], "x": [0.12345, np.nan]})
    sections = [Section("<h1>", ["<script>", Notice("<script>"), Table(frame, "<script>")])]
    page = render_page("<script>", load_sections(save_sections(tmp_path / "s.json", sections)))
    assert page == render_page("<script>", sections)
    assert "<script>" not in page
    assert 'href="a%20b.html"' in page
