"""When a run's volumes and slices were taken, from its header and sidecar alone."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from neurosieve.methods.errors import InputError
from neurosieve.methods.images import Image, open_scan, require_complete
from neurosieve.methods.rest.settings import RestSettings

_SECONDS_PER_UNIT = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6}
_PLAUSIBLE_TR = (0.02, 20.0)


@dataclass(frozen=True)
class Timing:
    tr: float
    """In seconds."""
    volumes: int
    slice_axis: int = 2
    slice_times: tuple[float, ...] = ()
    """Seconds into the TR, in the order of the array; empty if there is nothing to correct."""
    notes: tuple[str, ...] = ()


def read_timing(path: Path, metadata: Mapping[str, Any]) -> Timing:
    """A run's timing. The sidecar's TR wins over the header's, and none is ever assumed."""
    image, _ = open_scan(path, ndim=4)
    require_complete(image, path)
    if "VolumeTiming" in metadata:
        raise InputError(f"{path.name} has VolumeTiming, but filtering needs a constant TR.")
    tr, notes = _repetition_time(image, metadata.get("RepetitionTime"), path.name)
    if metadata.get("SliceTiming") in (None, []):
        note = f"{path.name} has no SliceTiming, so slice timing was not corrected."
        return Timing(tr, image.shape[3], notes=(*notes, note))
    axis, times = _slice_times(image, metadata, tr, path.name)
    return Timing(tr, image.shape[3], axis, times if len(set(times)) > 1 else (), notes)


def check_run(path: Path, metadata: Mapping[str, Any], settings: RestSettings) -> Timing:
    """A run's timing, if the run is long and fast enough for these settings."""
    timing = read_timing(path, metadata)
    if settings.band[1] > 0.5 / timing.tr:
        raise InputError(
            f"{path.name} has a TR of {timing.tr:g} s and holds nothing above"
            f" {0.5 / timing.tr:.3g} Hz. Lower rest.band."
        )
    volumes = max(timing.volumes - settings.drop_volumes, 0)
    dof = nominal_dof(volumes, timing.tr, settings.regressor_count, settings)
    if dof < settings.min_dof:
        raise InputError(
            f"{path.name} is too short: {volumes} volumes at a TR of {timing.tr:g} s leave {dof}"
            f" degrees of freedom after filtering and {settings.regressor_count} regressors, and"
            f" {settings.min_dof} are needed. Lower rest.motion_regressors or widen rest.band."
        )
    return timing


def reference_time(slice_times: Sequence[float]) -> float:
    """The time that all slices are shifted to: the middle of the acquisition."""
    return (min(slice_times) + max(slice_times)) / 2


def band_bins(length: int, tr: float, band: tuple[float, float]) -> range:
    """The bins of a Fourier transform that lie in a band; never the mean's."""
    low, high = (round(hz * length * tr, 9) for hz in band)
    return range(max(math.ceil(low), 1), min(math.floor(high), length // 2) + 1)


def nominal_dof(volumes: int, tr: float, regressors: int, settings: RestSettings) -> int:
    """Temporal degrees of freedom left by the filter and by independent regressors."""
    passed = sum(1 if 2 * k == volumes else 2 for k in band_bins(volumes, tr, settings.band))
    if settings.filtering == "simultaneous":
        return max(passed - regressors, 0)
    # A fit to the whole spectrum spends only part of each regressor inside the band.
    return max(round(passed * (1 - (regressors + 1) / max(volumes, 1))), 0)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def _repetition_time(image: Image, stated: Any, name: str) -> tuple[float, tuple[str, ...]]:
    shortest, longest = _PLAUSIBLE_TR
    step, unit = float(image.header["pixdim"][4]), image.header.get_xyzt_units()[1]
    header = round(step * _SECONDS_PER_UNIT.get(unit, math.nan), 6)
    in_header = shortest <= header <= longest
    if _is_number(stated) and shortest <= stated <= longest:
        if in_header and not math.isclose(stated, header, rel_tol=1e-3):
            return float(stated), (
                f"{name} has a TR of {stated:g} s in its sidecar and {header:g} s in its header;"
                " the sidecar's was used.",
            )
        return float(stated), ()
    in_milliseconds = _is_number(stated) and math.isclose(stated, header * 1000, rel_tol=1e-3)
    if in_header and (not stated or in_milliseconds):
        return header, (
            f"{name} has no RepetitionTime in seconds; its header's {header:g} s was used.",
        )
    said = "no RepetitionTime" if stated is None else f"a RepetitionTime of {stated!r}"
    raise InputError(
        f"The TR of {name} is unknown: its sidecar has {said}, and its header {step:g} ({unit})."
        " Set RepetitionTime, in seconds."
    )


def _slice_times(
    image: Image, metadata: Mapping[str, Any], tr: float, name: str
) -> tuple[int, tuple[float, ...]]:
    times = metadata["SliceTiming"]
    if not isinstance(times, list | tuple) or not all(map(_is_number, times)):
        raise InputError(f"The SliceTiming of {name} must be a list of seconds.")
    in_header = image.header.get_dim_info()[2]
    direction = metadata.get("SliceEncodingDirection", "ijk"[2 if in_header is None else in_header])
    if direction not in ("i", "j", "k", "i-", "j-", "k-"):
        raise InputError(f"{name} has SliceEncodingDirection {direction!r}, not i, j or k.")
    axis = "ijk".index(direction[0])
    if len(times) != image.shape[axis]:
        raise InputError(
            f"{name} has {len(times)} SliceTiming values for {image.shape[axis]} slices along"
            f" {direction[0]}. Correct SliceTiming or SliceEncodingDirection."
        )
    if min(times) < 0 or max(times) >= tr:
        raise InputError(
            f"The SliceTiming of {name} runs from {min(times):g} to {max(times):g}, outside its TR"
            f" of {tr:g} s. It must be in seconds."
        )
    return axis, tuple(map(float, times[::-1] if direction.endswith("-") else times))
