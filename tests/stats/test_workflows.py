import json

import numpy as np
import pandas as pd
import pytest
from nibabel.affines import apply_affine

from neurosieve.interfaces.reports.stored import load_sections
from neurosieve.interfaces.stats.groups import Comparison, load_groups
from neurosieve.interfaces.storage import save_features
from neurosieve.interfaces.tables import read_table, write_table
from neurosieve.methods.errors import InputError
from neurosieve.methods.features import FeatureSet, VoxelLayout
from neurosieve.methods.images import load, new_image, voxels
from neurosieve.methods.stats.settings import StatsSettings
from neurosieve.workflows.stats import init_group_maps_wf, init_group_table_wf

IDS = pd.DataFrame({"participant_id": [f"sub-{index:02d}" for index in range(40)]})
PATIENT = "<b>SZ$\\x$"


@pytest.fixture
def severity():
    return np.random.default_rng(5).uniform(2, 5, 40)


@pytest.fixture
def participants(tmp_path, people, severity):
    table = pd.concat([IDS, people], axis=1).assign(
        group=np.where(people.patient, PATIENT, "HC"), PANSS_total=20 * severity
    )
    table.loc[3, "age"] = np.nan
    return write_table(tmp_path / "participants.tsv", table[::-1])


@pytest.fixture
def maps(tmp_path, smooth_maps, severity):
    """Patients lose signal over the right hippocampus, on a grid that runs from right to left."""
    values, layout = smooth_maps(40, channels=("GM", "WM"))
    planted = np.zeros(layout.masks.shape, dtype=bool)
    planted[0, 5:9, 5:9, 5:8] = True
    values[1::2, planted.ravel()] -= severity[1::2, None]
    layout = VoxelLayout(layout.masks, np.diag([-1, 1, 1, 1]) @ layout.affine, layout.channels)
    return save_features(FeatureSet(values, IDS, kind="voxels", layout=layout), tmp_path / "maps")


def run(init, features, participants, comparison, settings=None, **options):
    folder = participants.parent / "it's out"
    folder.mkdir()
    settings = settings or StatsSettings(permutations=99)
    workflow = init(settings=settings, output_dir=folder, comparison=comparison, **options)
    workflow.base_dir = participants.parent
    workflow.inputs.inputnode.trait_set(features=str(features), participants=str(participants))
    workflow.run()
    return folder


def test_group_maps_find_the_side_and_its_link_to_symptoms(maps, participants):
    comparison = {"target": "group", "negative": "hc", "optional_covariates": ["age", "absent"]}
    folder = run(init_group_maps_wf, maps, participants, comparison, demographics=True)
    cluster = read_table(folder / "clusters.tsv").iloc[0]
    assert (cluster["map"], cluster.region, cluster.p_corrected) == ("GM", "Hippocampus_R", 0.01)
    image = load(folder / "label-GM_stat-t_desc-significant_statmap.nii.gz")
    peak = np.unravel_index(voxels(image).argmin(), image.shape)
    assert apply_affine(image.affine, peak).tolist() == [cluster.x, cluster.y, cluster.z]
    assert image.header.get_intent()[:2] == ("t test", (37,))
    assert np.count_nonzero(voxels(image)) == cluster.voxels
    correlation = read_table(folder / "correlations.tsv").iloc[0]
    assert (correlation.score, correlation.n) == ("PANSS_total", 20)
    assert correlation.r < -0.7
    page = (folder / "report.html").read_text()
    assert "&lt;b&gt;SZ" in page
    assert "<b>SZ" not in page
    assert "age is missing for 1" in page
    assert "The groups" in page
    scores, found = load_sections(folder / "sections.json")
    assert scores.blocks[0].frame["variable"].tolist() == ["PANSS_total"]
    assert f"GM is lower in {PATIENT} than in HC (Hippocampus R;" in found.blocks[1]


def test_three_groups_give_f_maps_and_grf_its_smoothness(maps, participants):
    comparison = {"target": "scanner", "levels": ["b", "a", "c"], "covariates": ["group"]}
    settings = StatsSettings(correction="grf", alpha=0.001)
    folder = run(init_group_maps_wf, maps, participants, comparison, settings)
    summary = json.loads((folder / "statistics.json").read_text())
    assert (summary["dof"], summary["clusters"]) == ([2, 36], 0)
    assert summary["noise"]["WM"]["fwhm_mm"] == pytest.approx([8.5] * 3, rel=0.05)
    assert voxels(load(folder / "label-WM_stat-F_statmap.nii.gz")).min() >= 0
    assert "Nothing is significant" in (folder / "report.html").read_text()


def test_a_confounded_design_is_reported_and_gives_no_map(maps, participants):
    comparison = {"target": "group", "negative": "HC", "covariates": ["patient"]}
    folder = run(init_group_maps_wf, maps, participants, comparison)
    assert "determine the target" in (folder / "report.html").read_text()
    assert not list(folder.glob("*.nii.gz"))


@pytest.mark.parametrize("drawn", [False, True])
def test_a_table_is_tested_under_fdr(tmp_path, participants, severity, drawn):
    values = np.random.default_rng(0).normal(size=(40, 3))
    values[1::2, 1] += severity[1::2]
    names = ("GM_region1", "GM_region2", "$\\x$")
    features = save_features(FeatureSet(values, IDS, names), tmp_path / "table")
    labels = np.arange(27, dtype=np.int16).reshape(3, 3, 3) % 3
    new_image(labels, np.diag([20, 20, 20, 1])).to_filename(tmp_path / "atlas.nii.gz")
    atlas = tmp_path / "atlas.nii.gz" if drawn else None
    folder = run(init_group_table_wf, features, participants, {"target": "patient"}, atlas=atlas)
    table = read_table(folder / "features.tsv")
    assert table.feature[table.q <= 0.05].tolist() == ["GM_region2"]
    assert read_table(folder / "correlations.tsv").r[0] > 0.3
    verdict = "One feature is significant, of 3 tested: GM_region2 is higher in 1 than in 0"
    assert verdict in (folder / "report.html").read_text()
    if drawn:
        found = voxels(load(folder / "label-GM_stat-t_desc-significant_statmap.nii.gz"))
        assert found == pytest.approx((labels == 2) * table.t[0])


def test_each_person_counts_once_and_sites_are_covariates_and_blocks(tmp_path):
    rows = pd.DataFrame({"participant_id": list("aabcdefg"), "session_id": list("12111111")})
    features = save_features(FeatureSet(np.arange(8.0)[:, None], rows, ("x",)), tmp_path / "table")
    table = {"id": list("abcdef"), "group": ["SZ", "HC", "sib"] * 2, "site": [1, 2, 2, 3, 1, 1]}
    participants = write_table(tmp_path / "people.tsv", pd.DataFrame(table))
    groups = load_groups(features, participants, Comparison("group", "SZ", "HC"), tmp_path)
    assert groups.features.values[:, 0].tolist() == [0, 2, 4, 5]
    assert groups.target.cat.codes.tolist() == [1, 0, 1, 0]
    assert groups.sites.tolist() == [0, 1, 2, 0]
    with pytest.raises(InputError, match="'group' should hold numbers"):
        groups.symptoms(["group"])
