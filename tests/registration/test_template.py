import tracemalloc

import numpy as np
import pytest

from neurosieve.methods.errors import InputError
from neurosieve.methods.images import load, new_image, voxels
from neurosieve.methods.registration.grids import channels_of
from neurosieve.methods.registration.template import Gaps, StudyTemplate, build_template
from neurosieve.methods.registration.transform import Transform


@pytest.fixture(scope="module")
def subjects(tmp_path_factory, tissues, random_warp):
    folder = tmp_path_factory.mktemp("subjects")
    for seed in range(4):
        random_warp(seed).resample(tissues, tissues).to_filename(folder / f"{seed}.nii")
    return sorted(folder.iterdir())


@pytest.fixture(scope="module")
def build(tmp_path_factory, tissues):
    work = tmp_path_factory.mktemp("work")
    return lambda files, **options: build_template(
        files, [Transform()] * len(files), tissues, work, **options
    )


@pytest.fixture(scope="module")
def template(subjects, build):
    return build(subjects)


def test_it_brings_subjects_together_and_favours_nobody(subjects, template, tissues):
    images = [load(path) for path in subjects]
    warps = [template.register(image, Transform()).transform for image in images]
    before = [voxels(image) for image in images]
    after = [voxels(w.resample(image, tissues)) for w, image in zip(warps, images, strict=True)]
    assert np.var(after, axis=0).sum() < 0.1 * np.var(before, axis=0).sum()
    assert np.sum(voxels(template.image) ** 2) > np.sum(np.mean(before, axis=0) ** 2)

    brain = voxels(template.image).sum(axis=3) > 0.5
    moves = np.array([warp.coordinates(tissues)[brain] for warp in warps])
    moves -= Transform().coordinates(tissues)[brain]
    assert np.abs(moves.mean(axis=0)).mean() < 0.15 * np.abs(moves).mean()


@pytest.mark.parametrize("cut_off", [1, 4])
def test_what_scans_missed_does_not_fade_from_it(
    tmp_path, subjects, template, build, tissues, cut_off
):
    gap = np.broadcast_to(np.arange(tissues.shape[2]) < 12, tissues.shape[:3])
    files = [tmp_path / path.name for path in subjects[:cut_off]] + subjects[cut_off:]
    for whole, path in zip(subjects[:cut_off], files, strict=False):
        new_image(voxels(load(whole)) * ~gap[..., None], tissues.affine).to_filename(path)
    gaps = Gaps(lambda index: gap * (index < cut_off), channels_of(tissues))
    found, expected = voxels(build(files, gaps=gaps).image), voxels(template.image)
    assert found[gap].sum() == pytest.approx(expected[gap].sum(), rel=0.1)
    assert np.corrcoef(found[gap].ravel(), expected[gap].ravel())[0, 1] > 0.93


def test_the_number_of_threads_changes_nothing(subjects, template, build):
    np.testing.assert_array_equal(voxels(build(subjects, nprocs=2).image), voxels(template.image))


def test_memory_does_not_grow_with_the_cohort(subjects, build):
    def peak(files):
        tracemalloc.start()
        build(files, rounds=[[(4, 1)]])
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(subjects * 6) < 1.1 * peak(subjects)


def test_it_is_saved_and_nothing_else_passes_for_one(tmp_path, template, subjects):
    template.save(tmp_path / "template.nii.gz")
    loaded = StudyTemplate.load(tmp_path / "template.nii.gz")
    np.testing.assert_array_equal(voxels(loaded.image), voxels(template.image))
    with pytest.raises(InputError, match="not a study template"):
        StudyTemplate.load(subjects[0])
