"""Diffusion scans and FA maps of a simulated head, with known tensors, motion and tract damage."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from dipy.core.sphere import fibonacci_sphere
from nibabel.affines import from_matvec, voxel_sizes
from scipy import ndimage
from scipy.spatial.transform import Rotation

from neurosieve.methods.diffusion.gradients import Gradients
from neurosieve.methods.images import Array, Image, new_image, voxels
from neurosieve.methods.resources import juelich_probabilities
from neurosieve.methods.simulation.head import Head
from neurosieve.methods.simulation.phantom import CENTRE

# Grey matter, white matter, CSF, bone, soft tissue and air.
_B0_SIGNAL = np.array([1000, 750, 2200, 30, 200, 0], dtype=np.float32)
_DIFFUSIVITY = np.array([0.85, 0.72, 3.0, 1.0, 1.6, 1.0], dtype=np.float32) * 1e-3
_WHITE = 1

_TRACT_AXES = {
    "Callosal_body": 0,
    **{f"{name}_{side}": 1 for name in ("Cingulum", "Optic_radiation") for side in "LR"},
    **{f"Superior_longitudinal_fascicle_{side}": 1 for side in "LR"},
    **{f"Corticospinal_tract_{side}": 2 for side in "LR"},
}


@dataclass(frozen=True)
class DwiScan:
    image: Image
    gradients: Gradients
    moves: Array
    """Volumes x 4 x 4: where a point of the first volume lies in each, motion and eddy currents."""


@dataclass(frozen=True)
class WhiteMatter:
    """A head's fibres on a scanner grid. They fan out from the centre, except in the tracts."""

    head: Head
    grid: Image
    damage: Mapping[str, float] = field(default_factory=dict)
    """The share of FA that a tract loses, such as {"Corticospinal_tract_R": 0.15}."""

    def fibres(self) -> tuple[Array, Array, Array]:
        """The tissue fractions, and the FA and scanner-axis direction of the white matter."""
        tissues = self.head.tissues(self.grid)
        sampled = self.head.sample(_tracts(), self.grid)
        tracts = {name: sampled[..., index] for index, name in enumerate(_TRACT_AXES)}
        spacing = voxel_sizes(self.grid.affine)
        depth = ndimage.gaussian_filter(tissues[..., _WHITE], 2.5 / spacing)
        fa = 0.2 + 0.3 * depth + 0.3 * np.max(list(tracts.values()), axis=0)

        rng = self.head.rng(20)
        patches = ndimage.gaussian_filter(rng.standard_normal(fa.shape), 6 / spacing, mode="wrap")
        fa *= rng.normal(1, 0.02) + 0.04 * patches / patches.std()
        for name, loss in self.damage.items():
            fa *= 1 - loss * np.minimum(2 * tracts[name], 1)

        outwards = self.head.mni_coordinates(self.grid) - CENTRE
        direction = 0.2 * _unit(outwards)
        for name, axis in _TRACT_AXES.items():
            direction[..., axis] += np.copysign(tracts[name], outwards[..., axis])
        return tissues, np.minimum(fa, 0.95), _unit(direction) @ self.head.pose[:3, :3].T

    def fa_map(self, noise: float = 0.02) -> Image:
        """An FA map as another program would give it: zero outside the brain."""
        tissues, fa, _ = self.fibres()
        mixed = tissues[..., _WHITE] * fa + 0.12 * tissues[..., 0] + 0.05 * tissues[..., 2]
        mixed += noise * self.head.rng(21).standard_normal(mixed.shape)
        brain = tissues[..., :3].sum(axis=3) > 0.5
        return new_image((brain * mixed.clip(0.01, 1)).astype(np.float32), self.grid.affine)

    def scan(
        self, gradients: Gradients, motion: float = 1.0, eddy: float = 0.015, snr: float = 25
    ) -> DwiScan:
        """A series, phase-encoded along y.

        `motion` is the deviation of shifts (mm) and turns (degrees), `eddy` that of the shears
        and zoom at b=1000, and `snr` is white matter's at b=0.
        """
        tissues, fa, direction = self.fibres()
        # A cylindrical tensor with this FA has eigenvalues MD * (1 + 2s, 1 - s, 1 - s).
        stretch = fa / np.sqrt(3 - 2 * fa**2)
        rng = self.head.rng(22)
        coupling = eddy * (np.eye(3) + 0.3 * rng.standard_normal((3, 3)))
        centre = from_matvec(np.eye(3), self.head.pose[:3, 3])
        volumes, moves = [], []
        for index, (b, g) in enumerate(zip(gradients.bvals, gradients.directions, strict=True)):
            turn, shift = rng.normal(0, motion * (index > 0), (2, 3))
            rotation = Rotation.from_rotvec(turn, degrees=True).as_matrix()
            distortion = np.eye(4)
            distortion[1, :3] += coupling @ g * np.sqrt(b / 1000)
            move = centre @ distortion @ from_matvec(rotation, shift) @ np.linalg.inv(centre)

            isotropic = _B0_SIGNAL * np.exp(-b * _DIFFUSIVITY)
            along = stretch * (3 * (direction @ (rotation.T @ g)) ** 2 - 1)
            white = tissues[..., _WHITE] * isotropic[_WHITE]
            signal = tissues @ isotropic + white * np.expm1(-b * _DIFFUSIVITY[_WHITE] * along)
            to_still = np.linalg.inv(move @ self.grid.affine) @ self.grid.affine
            moved = ndimage.affine_transform(signal, to_still, mode="nearest")
            volumes.append((moved / np.linalg.det(move)).astype(np.float32))
            moves.append(move)
        series = self.head.acquire(np.stack(volumes, axis=-1), _B0_SIGNAL[_WHITE] / snr, stream=23)
        return DwiScan(new_image(series, self.grid.affine), gradients, np.array(moves))


def single_shell(directions: int, b: float = 1000) -> Gradients:
    """One b=0 volume, then directions spread over half a sphere."""
    vectors = fibonacci_sphere(directions, hemisphere=True, randomize=False)
    return Gradients(np.r_[0.0, np.full(directions, b)], np.vstack([np.zeros(3), vectors]))


@cache
def _tracts() -> Image:
    image = juelich_probabilities([f"WM_{name}" for name in _TRACT_AXES]).image
    coarse = image.slicer[::2, ::2, ::2]
    return new_image(ndimage.gaussian_filter(voxels(coarse), 0.7, axes=(0, 1, 2)), coarse.affine)


def _unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)
