"""A subjects directory, or tables made from one, as a feature set. Nothing is recomputed."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from neurosieve.interfaces.freesurfer.volumes import (
    MODULES,
    SubjectVolumes,
    endings_in,
    paper_volumes,
    read_subject,
)
from neurosieve.interfaces.participants import split_name
from neurosieve.interfaces.tables import read_table
from neurosieve.methods.errors import InputError, listed
from neurosieve.methods.features import FeatureSet
from neurosieve.methods.subregions.names import FREESURFER_FEATURES, FREESURFER_WHOLES, SIDES

_TEMPLATES = re.compile(r"fsaverage.*|cvs_avg35.*|[lr]h\.EC_average|V1_average|bert|\..*")
_TABLE_HEADER = re.compile(rb"Subject +left_\S+ .*right_Whole_(hippocampus|amygdala)")
_ASEG_ID, _ASEG_TIV = "Measure:volume", "EstimatedTotalIntraCranialVol"

Imported = tuple[dict[str, SubjectVolumes], dict[str, str]]
"""By FreeSurfer's subject name: the usable subjects, and what is wrong with each other one."""


def is_freesurfer_output(path: Path) -> bool:
    """Whether this is a subjects directory, or a table as quantifyHAsubregions.sh writes it."""
    return any(path.glob("*/mri/")) if path.is_dir() else bool(_TABLE_HEADER.match(_header(path)))


def freesurfer_outputs(paths: Sequence[Path]) -> list[Path]:
    """Those to import together. Beside them, an asegstats2table table gives the head sizes."""
    if not any(map(is_freesurfer_output, paths)):
        return []
    return [p for p in paths if is_freesurfer_output(p) or _header(p).startswith(_ASEG_ID.encode())]


def _header(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.readline(10_000)


def import_cohort(sources: Sequence[Path]) -> tuple[FeatureSet, dict[str, str]]:
    """The features of all usable subjects, and the reason for leaving out each of the others."""
    subjects, faults = read_sources(sources)
    version = one_version(subjects)
    if not subjects:
        reasons = " ".join(list(faults.values())[:3])
        raise InputError(f"{listed(sources)} holds no usable subfield volumes. {reasons}".strip())
    rows = pd.DataFrame([split_name(name) for name in subjects])
    tiv_ml = np.array([subject.tiv_ml for subject in subjects.values()])
    if np.isfinite(tiv_ml).any():
        rows["tiv_ml"] = tiv_ml
    values = pd.DataFrame([s.volumes for s in subjects.values()], columns=FREESURFER_FEATURES)
    features = FeatureSet(
        values.to_numpy(float), rows, FREESURFER_FEATURES, provenance=provenance(version)
    )
    return features, faults


def provenance(version: str) -> dict[str, str]:
    return {"Engine": "freesurfer", "Atlas": version, "Units": "mm3"}


def one_version(subjects: dict[str, SubjectVolumes]) -> str:
    """Refuse a mixture: a classifier would learn the versions' differences."""
    users = defaultdict(list)
    for name, subject in subjects.items():
        users[subject.version].append(name)
    if len(users) > 1:
        groups = "; ".join(f"{version}: {listed(names)}" for version, names in users.items())
        raise InputError(
            f"The subjects come from different FreeSurfer versions ({groups}), whose volumes"
            " cannot be pooled. Segment them with one version, or leave some out."
        )
    return next(iter(users), "FreeSurfer")


def read_sources(sources: Sequence[Path]) -> Imported:
    """Read one subjects directory; or tables of the hippocampus, amygdala and asegstats2table."""
    if len(sources) == 1 and sources[0].is_dir():
        return _read_directory(sources[0])
    if any(source.is_dir() for source in sources):
        raise InputError(f"Give one subjects directory, or only tables, not {listed(sources)}.")
    return _read_tables(sources)


def _read_directory(directory: Path) -> Imported:
    folders = [
        mri.parent
        for mri in sorted(directory.glob("*/mri/"))
        # A longitudinal run repeats a scan that is there already.
        if not _TEMPLATES.fullmatch(mri.parent.name) and ".long." not in mri.parent.name
    ]
    endings = {folder: endings_in(folder) for folder in folders}
    shared = [end for end in MODULES if all(end in own for own in endings.values() if own)]
    subjects, faults = {}, {}
    for folder, own in endings.items():
        try:
            subjects[folder.name] = read_subject(folder, shared[0] if shared and own else None)
        except InputError as error:
            faults[folder.name] = str(error)
    return subjects, faults


def _read_tables(paths: Sequence[Path]) -> Imported:
    tables = [_read_indexed(path) for path in paths]
    table = pd.concat(tables, axis=1)
    # A longitudinal run repeats a scan, and stands in for it only where the scan is not listed.
    scans = table.index.str.replace(r"\.long\..*", "", regex=True)
    table = table[(scans == table.index) | ~scans.isin(table.index)]
    if table.columns.has_duplicates:
        raise InputError(f"Two of {listed(path.name for path in paths)} hold the same volumes.")
    structures = [key for key, whole in FREESURFER_WHOLES.items() if f"left_{whole}" in table]
    if not structures:
        raise InputError(f"There is no quantifyHAsubregions.sh table in {listed(paths)}.")
    subjects, faults = {}, {}
    for name, row in table.iterrows():
        try:
            volumes: dict[str, float] = {}
            for side in SIDES:
                cells = row.filter(regex=f"^{side}_").rename(lambda cell: cell.partition("_")[2])
                for structure in structures:
                    found = paper_volumes(cells.to_dict(), structure, f"The {side} side of {name}")
                    volumes |= {f"{side}_{key}": volume for key, volume in found.items()}
        except InputError as error:
            faults[name] = str(error)
        else:
            tiv_ml = row.get(_ASEG_TIV, math.nan) / 1000
            subjects[name] = SubjectVolumes(volumes, tiv_ml, "FreeSurfer, quantifyHAsubregions.sh")
    return subjects, faults


def _read_indexed(path: Path) -> pd.DataFrame:
    if is_freesurfer_output(path):
        # The script writes a short row for an empty or partial file, and the cells then shift.
        header, *lines = (line.split() for line in path.read_text().splitlines() if line.strip())
        rows = [cells if len(cells) == len(header) else cells[:1] for cells in lines]
        table = pd.DataFrame([dict(zip(header, row, strict=False)) for row in rows], columns=header)
    else:
        table = read_table(path, text_columns=[_ASEG_ID])
    table = table.set_index(table.columns[0])
    if table.index.has_duplicates:
        repeated = table.index[table.index.duplicated()].unique()
        raise InputError(f"{path.name} lists {listed(repeated)} more than once.")
    return table.apply(pd.to_numeric, errors="coerce")
