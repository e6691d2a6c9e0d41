"""Automatic checks of one scan's subregions, in place of looking at each."""

from collections.abc import Mapping

from neurosieve.methods.subregions.names import FREESURFER_WHOLES, OTHER_WHOLES, SIDES
from neurosieve.methods.subregions.settings import SubfieldSettings

MIN_COVERAGE = 0.99


def whole_volumes(volumes: Mapping[str, float]) -> dict[str, tuple[float, float]]:
    """Left and right, in ml, of each structure that was measured on both sides."""
    wholes = {}
    for structure, other in OTHER_WHOLES.items():
        for name in (FREESURFER_WHOLES[structure], other, f"{other}_total"):
            if all(f"{side}_{name}" in volumes for side in SIDES):
                wholes[structure] = volumes[f"left_{name}"] / 1000, volumes[f"right_{name}"] / 1000
    return wholes


def asymmetries(wholes: Mapping[str, tuple[float, float]]) -> dict[str, float]:
    """Left minus right, over their mean."""
    return {
        f"{structure}_asymmetry": 2 * (left - right) / (left + right + 1e-9)
        for structure, (left, right) in wholes.items()
    }


def exclusion(quality: Mapping[str, float], settings: SubfieldSettings) -> str:
    """Why the volumes cannot be trusted, or nothing."""
    if (coverage := quality.get("subregion_coverage", 1.0)) < MIN_COVERAGE:
        return (
            f"The scan covers only {coverage:.1%} of the hippocampus and amygdala with a margin"
            " around them."
        )
    if not (score := quality.get("registration_score", 1.0)) >= settings.min_registration_score:
        return (
            f"The temporal lobes match the template with a score of {score:.2f}, below"
            f" subfields.min_registration_score ({settings.min_registration_score:g})."
        )
    for structure in OTHER_WHOLES:
        if abs(asymmetry := quality.get(f"{structure}_asymmetry", 0.0)) > settings.max_asymmetry:
            return (
                f"The left and right {structure} differ by {abs(asymmetry):.0%}, above"
                f" subfields.max_asymmetry ({settings.max_asymmetry:g})."
            )
    return ""
