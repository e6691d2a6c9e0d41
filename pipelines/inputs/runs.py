"""Going on without a session's aborted runs."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from neurosieve.methods.errors import InputError
from neurosieve.methods.images import open_scan
from neurosieve.pipelines.inputs.dataset import Scan

Run = TypeVar("Run")


def sound_runs(
    scans: Sequence[Scan], read: Callable[[Scan], Run]
) -> tuple[dict[Scan, Run], list[str]]:
    """What `read` gives for each run that it accepts, and a note on each that is left out.

    A faulty run that is longer than every sound one is probably the main one, so it stays a fault.
    """
    sound, faults = {}, {}
    for scan in scans:
        try:
            sound[scan] = read(scan)
        except InputError as error:
            faults[scan] = error
    for scan, fault in faults.items():
        if not sound or _volumes(scan) > max(map(_volumes, sound)):
            raise fault
    return sound, [f"Left out: {fault}" for fault in faults.values()]


def is_one_volume(scan: Scan) -> bool:
    """Such as a reversed b=0 for distortion correction, or the scanner's ADC map."""
    try:
        open_scan(scan.path, ndim=3)
    except InputError:
        return False
    return True


def _volumes(scan: Scan) -> int:
    return 1 if is_one_volume(scan) else int(open_scan(scan.path, ndim=4)[0].shape[3])
