import shutil

import numpy as np
import pandas as pd
import pytest

from neurosieve.interfaces.storage import load_features
from neurosieve.methods.errors import InputError
from neurosieve.methods.images import load, new_image, voxels
from neurosieve.methods.simulation.dwi import single_shell
from neurosieve.pipelines.cli import main
from neurosieve.pipelines.inputs.dataset import index_dataset
from neurosieve.pipelines.plan import study_stages
from neurosieve.pipelines.settings import load_study
from neurosieve.pipelines.stages.manifest import Manifest
from neurosieve.pipelines.stages.stage import Job, in_order
from neurosieve.pipelines.studies.context import Context, Contrast
from neurosieve.pipelines.studies.tbss import comparisons

STUDY = "tbss-ga-ann"


def context_of(root, groups, contrast, **overrides):
    people = [f"sub-{n:02}" for n in range(4 * len(groups))]
    for person in people:
        (root / person / "dwi").mkdir(parents=True)
        (root / person / "dwi" / f"{person}_FA.nii").touch()
    table = pd.DataFrame({"participant_id": people, "dx": np.repeat(groups, 4)})
    table.to_csv(root / "participants.tsv", sep="\t", index=False)
    return Context(load_study(STUDY, overrides), index_dataset(root), root / "out", contrast)


def stages_of(root):
    context = Context(load_study(STUDY, {}), index_dataset(root), root / "out")
    return {stage.name: stage for stage in in_order(study_stages(context))}


def test_three_groups_give_three_contrasts_and_an_f_test(tmp_path):
    context = context_of(tmp_path, ["CONTROL", "SCHZ", "BIPOLAR", "ADHD"], Contrast("dx"))
    pairs, levels = comparisons(context, context.contrast)
    assert {name: pair.positive + pair.negative for name, pair in pairs.items()} == {
        "": ("SCHZ", "BIPOLAR"),
        "schz-vs-controls": ("SCHZ", "CONTROL"),
        "bipolar-vs-controls": ("BIPOLAR", "CONTROL"),
    }
    assert levels == ["CONTROL", "SCHZ", "BIPOLAR"]
    names = {stage.name.removeprefix(f"{STUDY}.") for stage in study_stages(context)}
    assert {"main", "clusters", "maps", "schz-vs-controls-maps", "three-groups"} <= names


@pytest.mark.parametrize(
    ("groups", "sides"),
    [
        (["HC", "SZ"], ()),
        (["HC", "SZ", "BD"], (("SZ",), ("hc",))),
        (["SZ", "BD", "Disenrolled"], (("SZ",), ("BD",))),
    ],
)
def test_without_spare_controls_there_is_one_contrast(tmp_path, groups, sides):
    context = context_of(tmp_path, groups, Contrast("dx", *sides))
    assert comparisons(context, context.contrast) == ({"": context.contrast}, [])


def test_coded_controls_can_be_named(tmp_path):
    contrast = Contrast("dx", ("2",), ("1",))
    context = context_of(tmp_path, [0, 1, 2], contrast, **{"diffusion.controls": 0})
    assert comparisons(context, contrast)[1] == ["0", "2", "1"]


def test_unknown_groups_are_never_guessed(tmp_path):
    with pytest.raises(InputError, match="--positive"):
        study_stages(context_of(tmp_path, ["HC", "SZ", "sibling"], Contrast("dx")))


@pytest.mark.parametrize("shape", [(4, 4, 4), (4, 4, 4, 1)])
def test_a_single_volume_beside_the_run_is_left_out(tmp_path, write_run, shape):
    folder = tmp_path / "sub-01/dwi"
    run = write_run("sub-01_dir-PA_dwi", folder=folder)[0]
    new_image(np.ones(shape), np.eye(4)).to_filename(folder / "sub-01_dir-AP_dwi.nii")
    stage = stages_of(tmp_path)["diffusion"]
    inputs = stage.inputs(Job(stage, stage.sessions[0], {}))
    assert [files[0] for files in inputs["runs"]] == [run]
    assert inputs["notes"] == ["Leaves out sub-01_dir-AP_dwi.nii: a single volume."]
    run.unlink()
    stage = stages_of(tmp_path)["diffusion"]
    with pytest.raises(InputError, match=r"dir-AP_dwi\.nii"):
        stage.check(stage.sessions[0])


@pytest.mark.parametrize("directions", [6, 30])
def test_a_faulty_run_is_left_out_unless_it_is_the_main_one(tmp_path, write_run, directions):
    folder = tmp_path / "sub-01/dwi"
    write_run("sub-01_run-1_dwi", single_shell(directions), folder=folder)[1].write_text("0 1000")
    write_run("sub-01_run-2_dwi", single_shell(12), folder=folder)
    stage = stages_of(tmp_path)["diffusion"]
    if directions < 12:
        assert "Left out: sub-01_run-1" in stage.check(stage.sessions[0])[0]
    else:
        with pytest.raises(InputError, match="run-1"):
            stage.check(stage.sessions[0])


def test_of_several_fa_maps_the_one_in_the_scans_own_space_is_used(tmp_path):
    (folder := tmp_path / "sub-01/dwi").mkdir(parents=True)
    for name in ("desc-skeleton_FA", "space-MNI_FA", "stat-md_dwimap", "stat-fa_dwimap"):
        new_image(np.ones((4, 4, 4)), np.eye(4)).to_filename(folder / f"sub-01_{name}.nii")
    stage = stages_of(tmp_path)["diffusion"]
    assert stage.check(stage.sessions[0]) == ["Of 2 FA maps, uses sub-01_stat-fa_dwimap.nii."]


@pytest.mark.parametrize(("suffix", "shape"), [("dwi", (4, 4, 4, 7)), ("FA", (4, 4, 4))])
def test_a_truncated_scan_is_named_before_any_work(tmp_path, write_run, suffix, shape):
    image = new_image(np.ones(shape), np.eye(4))
    path = write_run(f"sub-01_{suffix}", image=image, folder=tmp_path / "sub-01/dwi")[0]
    path.write_bytes(path.read_bytes()[:-20])
    stage = stages_of(tmp_path)["diffusion"]
    with pytest.raises(InputError, match="truncated"):
        stage.check(stage.sessions[0])


def test_each_person_counts_once_in_the_template(tmp_path, write_run):
    for folder in ("sub-01/ses-1", "sub-01/ses-2", "sub-02/ses-1"):
        write_run(f"{folder.replace('/', '_')}_dwi", folder=tmp_path / folder / "dwi")
    stages = stages_of(tmp_path)
    finished = {
        ("diffusion", session): Manifest("done", outputs={"fa": session.label, "affine": []})
        for session in stages["diffusion"].sessions
    }
    inputs = stages["tbss-template"].inputs(Job(stages["tbss-template"], None, finished))
    assert inputs == {"maps": ["sub-01_ses-1", "sub-02_ses-1"], "affines": [[], []]}


def test_raw_and_ready_made_scans_reach_features_and_a_reused_template_agrees(
    tmp_path, write_run, moved_scan, white_matter
):
    bids, out, later = (tmp_path / name for name in ("my 'data'", "out", "later"))
    for direction in ("AP", "PA"):
        name, folder = f"sub-raw_dir-{direction}_dwi", bids / "sub-raw/dwi"
        write_run(name, moved_scan.gradients, moved_scan.image, folder, PhaseEncodingAxis="j")
    (bids / "sub-map/dwi").mkdir(parents=True)
    white_matter.fa_map().to_filename(bids / "sub-map/dwi/sub-map_FA.nii.gz")
    options = ["--study", STUDY, "--nprocs", "1", "--set", "diffusion.voxel_mm=2.5"]
    assert main(["run", str(bids), str(out), *options]) == 0

    features = load_features(out / "group/features/tbss.tsv")
    assert np.nanmedian(np.abs(features.values[0] - features.values[1])) < 0.03
    tracts = pd.read_table(out / "sub-raw/dwi/sub-raw_dir-AP_seg-tracts_stat-mean_dwimap.tsv")
    assert (tracts["ad"] > tracts["rd"])[tracts["fa"].notna()].all()
    assert "Leaves out sub-raw_dir-PA_dwi.nii" in (out / "sub-raw.html").read_text()

    options += [f"diffusion.template={out / 'group/templates/tbss/template.nii.gz'}"]
    assert main(["run", str(bids), str(later), "--participant-label", "map", *options]) == 0
    assert not (later / "group/templates/tbss/template.nii.gz").exists()
    again = load_features(later / "group/features/tbss.tsv")
    np.testing.assert_array_equal(again.values[0], features.values[0])


def test_a_real_partial_brain_has_missing_values_and_no_zeros(real_data, tmp_path):
    shutil.copytree(real_data("uih-t1-dwi") / "sub-01/dwi", tmp_path / "bids/sub-01/dwi")
    out = tmp_path / "out"
    options = ["--study", STUDY, "--set", "diffusion.voxel_mm=2"]
    assert main(["run", str(tmp_path / "bids"), str(out), *options]) == 0
    row = pd.read_table(out / "group/features/tbss.tsv", index_col=0).iloc[0]
    assert row.filter(regex="Cerebellar|Brain_stem|Uncinate").isna().all()
    assert row.filter(regex="Callosal|Corticospinal|Frontal").between(0.3, 0.7).all()
    assert row.min() > 0.2
    skeleton = voxels(load(out / "group/templates/tbss/skeleton.nii.gz")) > 0
    values = voxels(load(next(out.glob("sub-01/dwi/*desc-skeleton_dwimap.nii.gz"))))[skeleton]
    assert 0.2 < np.isnan(values).mean() < 0.5
    assert np.nanmin(values) > 0
