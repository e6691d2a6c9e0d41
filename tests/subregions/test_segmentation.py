from dataclasses import replace

import nibabel as nb
import numpy as np
import pytest
from nibabel.affines import apply_affine, from_matvec

from neurosieve.methods.images import new_image, read_scan, voxels
from neurosieve.methods.registration.grids import image_of
from neurosieve.methods.registration.smoothing import shrink
from neurosieve.methods.registration.transform import Transform
from neurosieve.methods.simulation.head import Atrophy
from neurosieve.methods.subregions.continuity import continuity
from neurosieve.methods.subregions.mixture import tissue_fractions
from neurosieve.methods.subregions.quality import asymmetries, exclusion, whole_volumes
from neurosieve.methods.subregions.segmentation import segment_subregions
from neurosieve.methods.subregions.settings import SubfieldSettings
from neurosieve.methods.subregions.template import BOX, template


@pytest.fixture(scope="module")
def baseline(segmented, atlas):
    return segment_subregions(*segmented, atlas)


def mask_of(result, name):
    labels = [label for label, region in result.label_names.items() if name in region]
    return np.isin(result.labels.dataobj, labels)


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())


def verdict(result):
    quality = {"registration_score": result.score, "subregion_coverage": result.coverage}
    return exclusion(quality | asymmetries(whole_volumes(result.volumes)), SubfieldSettings())


def test_labels_and_volumes_match_the_planted_anatomy(baseline, head, atlas):
    truth = head.sample(image_of(atlas.maps[:4].sum(axis=0)[None], BOX, 3), baseline.labels)
    assert dice(mask_of(baseline, "Hippocampus"), truth > 0.5) > 0.85
    assert sum(whole_volumes(baseline.volumes)["hippocampus"]) == pytest.approx(
        truth.sum() * 0.008, rel=0.15
    )
    x = head.mni_coordinates(baseline.labels)[..., 0]
    assert x[mask_of(baseline, "left")].max() < 0 < x[mask_of(baseline, "right")].min()
    parts = [v for name, v in baseline.volumes.items() if name.startswith("left_Amygdala_")]
    assert baseline.volumes["left_Amygdala"] == pytest.approx(sum(parts))
    assert len(baseline.volumes) == 18
    assert verdict(baseline) == ""


def test_atrophy_comes_back_on_its_side(baseline, head, t1_route, atlas):
    patient = replace(head.rescan(2), atrophy=(Atrophy("Hippocampus", "left", 0.1),))
    volumes = segment_subregions(*t1_route(patient.t1()), atlas).volumes
    loss = {name: 1 - volumes[name] / baseline.volumes[name] for name in volumes}
    assert loss["left_Hippocampus"] == pytest.approx(0.1, abs=0.03)
    assert loss["right_Hippocampus"] == pytest.approx(0, abs=0.03)


def test_a_rescan_in_another_axis_order_changes_little(baseline, head, t1_route, atlas):
    t1 = head.rescan().t1().as_reoriented([[2, -1], [0, -1], [1, 1]])
    volumes = segment_subregions(*t1_route(t1), atlas).volumes
    assert np.median([abs(volumes[name] / baseline.volumes[name] - 1) for name in volumes]) < 0.02


def test_a_failed_registration_is_excluded(segmented, atlas):
    scan, tissues, warp = segmented
    astray = warp.then(Transform(from_matvec(np.eye(3), [0, 0, 20])))
    assert "match the template" in verdict(segment_subregions(scan, tissues, astray, atlas))


@pytest.mark.parametrize("first_slice", [40, 90])
def test_a_cut_off_temporal_lobe_is_excluded(segmented, atlas, first_slice):
    scan, tissues, warp = segmented
    cut = (image.slicer[:, :, first_slice:] for image in (scan, tissues))
    assert "covers only" in verdict(segment_subregions(*cut, warp, atlas))


def test_padding_that_grazes_the_hippocampus_is_excluded(segmented, baseline, atlas):
    scan, tissues, warp = segmented
    lowest = np.nonzero(mask_of(baseline, "Hippocampus"))[2].min()
    measured = np.arange(scan.shape[2]) > lowest
    padded = new_image(voxels(scan) * measured, scan.affine)
    found = new_image(voxels(tissues) * measured[:, None], scan.affine)
    assert "covers only" in verdict(segment_subregions(padded, found, warp, atlas))


def test_cortex_behind_a_sheet_of_white_matter_is_not_hippocampus(atlas):
    x, y, z = BOX.positions()
    outline, scan = atlas.maps.sum(axis=0), voxels(template()).copy()
    body = (y > -30) & (y < -16)
    scan[body & (x > -44) & (x < -31) & (z > -34) & (z < -10)] = 65
    scan[body & (x > -31) & (x < -29)] = 86
    kept, inside = continuity(scan, outline), (outline > 0.5) & (y > -27) & (y < -19)
    assert kept[inside & (x < -31)].mean() < 0.3
    assert kept[inside & (x > -28)].mean() > 0.95
    assert continuity(voxels(template()), outline).min() == 1


def test_a_missing_hippocampus_is_excluded(segmented, baseline, atlas):
    scan, tissues, warp = segmented
    resected = new_image(np.where(mask_of(baseline, "left"), 0.25, 1) * voxels(scan), scan.affine)
    assert verdict(segment_subregions(resected, tissues, warp, atlas))


def test_the_mixture_recovers_partial_volumes():
    rng = np.random.default_rng(0)
    grey = np.clip(rng.uniform(-1, 2, 6000), 0, 1)
    beside_white = rng.random(6000) < 0.5
    truth = np.array([grey, (1 - grey) * beside_white, (1 - grey) * ~beside_white])
    intensities = np.array([60, 100, 20]) @ truth + rng.normal(0, 3, 6000)
    priors = np.array([np.ones(6000), beside_white + 0.01, ~beside_white + 0.01])
    found = tissue_fractions(intensities, priors, start=truth)
    assert np.abs(found - truth).mean() < 0.04
    assert found[0].sum() == pytest.approx(grey.sum(), rel=0.02)


def test_a_real_head_agrees_with_dlmuse(real_data, t1_route, atlas):
    root = real_data("ixi-t1-2mm")
    t1 = read_scan(root / "sub-IXI012/anat/sub-IXI012_T1w.nii.gz")
    result = segment_subregions(*t1_route(t1), atlas)
    theirs = nb.load(root / "derivatives/dlmuse/sub-IXI012/anat/sub-IXI012_dseg.nii.gz").dataobj
    assert dice(mask_of(result, "left_Hippocampus"), np.isin(theirs, 48)) > 0.8
    assert dice(mask_of(result, "right_Amygdala"), np.isin(theirs, 31)) > 0.72


def test_a_real_collateral_sulcus_beside_an_upright_hippocampus(real_data, t1_route, atlas):
    t1 = read_scan(real_data("studyforrest-t1-bold") / "sub-02/anat/sub-02_T1w.nii.gz")
    result = segment_subregions(*t1_route(shrink(t1, 1.0)), atlas)
    # Model-labelled, in mm: three points in the sulcus's cortex, and one in the hippocampus.
    points = [[-33.5, 11.4, -21.4], [-34.1, 7.0, -21.2], [-34.0, 2.2, -19.5], [-25.4, 6.8, -18.5]]
    at = np.rint(apply_affine(np.linalg.inv(result.labels.affine), points)).astype(int)
    assert mask_of(result, "left_Hippocampus")[tuple(at.T)].tolist() == [False, False, False, True]
    assert verdict(result) == ""
