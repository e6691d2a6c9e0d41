"""FA maps of a simulated cohort, through the template and the skeleton to the test."""

from types import SimpleNamespace

import numpy as np
import pytest
from nibabel.affines import apply_affine, from_matvec
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from neurosieve.methods.diffusion import normalisation
from neurosieve.methods.diffusion.projection import project
from neurosieve.methods.diffusion.skeleton import skeletonise
from neurosieve.methods.diffusion.tracts import name_tracts
from neurosieve.methods.errors import InputError
from neurosieve.methods.features import VoxelLayout
from neurosieve.methods.images import load, new_image, voxels
from neurosieve.methods.resources import juelich_probabilities
from neurosieve.methods.simulation.dwi import WhiteMatter
from neurosieve.methods.simulation.head import Head
from neurosieve.methods.stats.design import make_design
from neurosieve.methods.stats.inference import infer_maps
from neurosieve.methods.stats.settings import StatsSettings

SCAN_MM, VOXEL_MM = 3.5, 2.0
TRACT = "Corticospinal_tract_R"
DAMAGED = np.arange(12) % 2 == 1


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    heads = [Head(seed) for seed in range(len(DAMAGED))]
    paths = [folder / f"{head.seed}.nii" for head in heads]
    for head, path, damaged in zip(heads, paths, DAMAGED, strict=True):
        WhiteMatter(head, head.grid(SCAN_MM), {TRACT: 0.3 * damaged}).fa_map().to_filename(path)
    affines = [normalisation.align_to_mni(load(path)).transform for path in paths]
    template = normalisation.build_fa_template(paths, affines, VOXEL_MM, folder).image
    skeleton = skeletonise(normalisation.skeleton_space(template, VOXEL_MM), 0.2)

    def place(fa):
        affine = normalisation.align_to_mni(fa).transform
        warp = normalisation.warp_to_template(fa, affine, template, VOXEL_MM).transform
        return warp, project({"fa": fa}, warp, skeleton)["fa"]

    warps, values = zip(*(place(load(path)) for path in paths), strict=True)
    return SimpleNamespace(
        heads=heads,
        fa=load(paths[0]),
        skeleton=skeleton,
        tracts=name_tracts(skeleton, None),
        place=place,
        warps=warps,
        values=np.array(values),
    )


def test_the_skeleton_meets_the_same_anatomy_in_everyone_near_its_mni_position(cohort):
    points = cohort.skeleton.centres
    true = [h.to_mni(w.points(points)) for h, w in zip(cohort.heads, cohort.warps, strict=True)]
    assert np.sqrt(np.var(true, axis=0).sum(axis=1).mean()) < 1.5
    assert np.linalg.norm(np.mean(true, axis=0) - points, axis=1).mean() < 3


def test_the_planted_loss_is_found_in_its_tract(cohort):
    layout = VoxelLayout(cohort.skeleton.mask[None], cohort.skeleton.affine, ("FA",))
    settings = StatsSettings(correction="tfce", tfce_e=1, permutations=199)
    result = infer_maps(cohort.values, layout, make_design(DAMAGED), settings)
    found, planted = result.p <= 0.05, cohort.tracts.labels == cohort.tracts.names.index(TRACT) + 1
    assert found[planted].mean() > 0.5
    # The loss fades with the tract's probability, and the scan's voxels spread it further.
    probability = juelich_probabilities([f"WM_{TRACT}"]).image
    tract = apply_affine(probability.affine, np.argwhere(voxels(probability)[..., 0] > 0))
    distance, _ = KDTree(tract).query(cohort.skeleton.centres[found])
    assert np.mean(distance <= SCAN_MM) > 0.9
    assert np.all(cohort.skeleton.centres[found, 0] > 0)
    assert np.all(result.statistic[found] < 0)


def test_default_tracts_lie_on_their_own_side(cohort):
    assert len(cohort.tracts.names) == 31
    for label, name in enumerate(cohort.tracts.names, start=1):
        x = cohort.skeleton.centres[cohort.tracts.labels == label, 0]
        if name[-2:] in ("_L", "_R") and x.size:
            assert (np.median(x) > 0) == name.endswith("_R"), name


@pytest.mark.parametrize("moved", [False, True])
def test_any_storage_of_a_map_gives_the_same_tract_means(cohort, tmp_path, moved):
    """Mirrored axes in another order, NaN outside; then also oblique, far away and as integers."""
    turned = cohort.fa.as_reoriented([[2, -1], [0, -1], [1, -1]])
    fa, pose = voxels(turned)[..., None], np.eye(4)
    if moved:
        pose = from_matvec(Rotation.from_rotvec([0.25, -0.15, 0.2]).as_matrix(), [400, -350, 300])
    stored = new_image(fa if moved else np.where(fa > 0, fa, np.nan), pose @ turned.affine)
    stored.to_filename(tmp_path / "FA.nii", dtype=np.int16 if moved else np.float32)
    values = cohort.place(normalisation.read_fa(tmp_path / "FA.nii"))[1]
    means = [cohort.tracts.means(v, 0.5) for v in (cohort.values[0], values)]
    assert np.array_equal(*np.isnan(means))
    assert np.nanmedian(np.abs(means[0] - means[1])) < 0.002
    known = np.isfinite(values + cohort.values[0])
    assert np.corrcoef(values[known], cohort.values[0][known])[0, 1] > 0.99


def test_a_truncated_map_is_named(cohort, tmp_path):
    cohort.fa.to_filename(path := tmp_path / "FA.nii.gz")
    path.write_bytes(path.read_bytes()[:-5000])
    with pytest.raises(InputError, match=r"FA\.nii\.gz is truncated"):
        normalisation.read_fa(path)


def test_a_partial_brain_padded_with_zeros_keeps_its_place(cohort):
    def above_cut(points):
        return points[..., 2] - 0.3 * points[..., 1]

    kept = above_cut(cohort.heads[0].mni_coordinates(cohort.fa)) > 0
    values = cohort.place(new_image(voxels(cohort.fa) * kept, cohort.fa.affine))[1]
    height = above_cut(cohort.skeleton.centres)
    assert np.isnan(values[height < -12]).all()
    assert np.abs(values - cohort.values[0])[height > 15].mean() < 0.01


def test_a_map_that_is_upside_down_or_noise_is_refused(cohort):
    fa = voxels(cohort.fa)
    noise = (fa > 0) * np.random.default_rng(0).random(fa.shape, dtype=np.float32)
    for values in (fa[:, :, ::-1], noise):
        with pytest.raises(InputError, match="does not match"):
            cohort.place(new_image(values, cohort.fa.affine))


def test_fsls_scaled_templates_are_read_and_other_maps_are_not(cohort, tmp_path):
    def read(scale):
        new_image(voxels(cohort.fa) * scale, cohort.fa.affine).to_filename(tmp_path / "map.nii")
        return voxels(normalisation.read_fa(tmp_path / "map.nii"))

    np.testing.assert_allclose(read(10_000), voxels(cohort.fa), atol=1e-6)
    for scale in (0.003, 255):
        with pytest.raises(InputError, match="not an FA map"):
            read(scale)
