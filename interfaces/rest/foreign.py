"""Reading the tables of fMRIPrep, XCP-D and DPABI."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from neurosieve.interfaces.tables import read_table
from neurosieve.methods.errors import InputError, listed
from neurosieve.methods.images import Array
from neurosieve.methods.resources import atlas_or_aal
from neurosieve.methods.rest.motion import PARAMETERS
from neurosieve.methods.rest.regions import check_region_count
from neurosieve.methods.rest.settings import RestSettings

_FD = "framewise_displacement"
_HASH = re.compile(r"_hash-[0-9A-Za-z+]+$")
_SAVED_NUMBER = re.compile(rb"-?\d\.\d+e|nan\b")


def read_motion(confounds: Path, volumes: int) -> Array:
    """The six motion parameters in fMRIPrep's confounds."""
    motion = _numbers(_named(confounds), PARAMETERS, confounds)
    if len(motion) != volumes or not np.isfinite(motion).all():
        raise InputError(
            f"{confounds.name} has {np.isfinite(motion).all(axis=1).sum()} complete rows of motion"
            f" parameters for {volumes} volumes."
        )
    return motion


def read_mean_fd(motion: Path) -> float:
    """From DPABI's FD_Power, or XCP-D's motion table; the first volume has none.

    Where XCP-D filtered breathing out of the motion, that is what counts, as in its own censoring.
    """
    if motion.suffix == ".txt":
        return float(np.nanmean(_nameless(motion)[1:]))
    table = _named(motion)
    column = f"{_FD}_filtered" if f"{_FD}_filtered" in table else _FD
    return float(np.nanmean(_numbers(table, (column,), motion)[1:]))


def read_region_signals(
    path: Path, settings: RestSettings, outliers: Path | None = None
) -> pd.DataFrame:
    """Volumes x regions, from XCP-D's TSV or from DPABI's .txt or .mat, without `outliers`.

    Nameless columns take the names of the atlas that has as many regions. A region that is
    missing at any volume is missing throughout.
    """
    named = _has_header(path)
    signals = _named(path) if named else pd.DataFrame(_nameless(path))
    if outliers is not None:
        censored = _numbers(_named(outliers), (_FD,), outliers)[:, 0] > 0
        # XCP-D either cut these volumes out already, or filled them by interpolation.
        if len(censored) == len(signals):
            signals = signals[~censored]
    if settings.timeseries_columns:
        first, last = settings.timeseries_columns
        if not first < last <= signals.shape[1]:
            raise InputError(
                f"rest.timeseries_columns asks for {first} to {last}, but {path.name} has"
                f" {signals.shape[1]} columns."
            )
        signals = signals.iloc[:, first - 1 : last]
    check_region_count(signals.shape[1], f"{path.name} (see rest.timeseries_columns)")
    if text := list(signals.select_dtypes(exclude="number")):
        raise InputError(f"{path.name} has text where signals should be, in {listed(text)}.")
    signals = signals.where(np.isfinite(signals)).dropna(how="all")
    if len(signals) <= settings.min_dof:
        raise InputError(f"{path.name} has only {len(signals)} volumes; rows must be volumes.")
    if not named:
        names = list(atlas_or_aal(settings.atlas).regions.values())
        numbered = [f"region{n + 1}" for n in signals.columns]
        signals.columns = names if len(names) == len(numbered) else numbered
    return signals


def _has_header(path: Path) -> bool:
    """XCP-D's early releases wrote bare numbers."""
    return path.suffix == ".tsv" and not _SAVED_NUMBER.match(path.read_bytes())


def _named(path: Path) -> pd.DataFrame:
    """XCP-D can add the hash of its configuration to every column's name."""
    return read_table(path).rename(columns=lambda name: _HASH.sub("", name))


def _nameless(path: Path) -> Array:
    try:
        if path.suffix == ".mat":
            return np.asarray(loadmat(path)["ROISignals"], dtype=float)
        # XCP-D's early releases put commas in their .tsv files.
        return np.loadtxt(path.read_text().replace(",", " ").splitlines(), ndmin=2)
    except (OSError, KeyError, ValueError, NotImplementedError, MatReadError) as error:
        raise InputError(f"{path.name} does not hold a table of signals ({error}).") from error


def _numbers(table: pd.DataFrame, columns: tuple[str, ...], path: Path) -> Array:
    table = table.select_dtypes("number")
    if absent := [column for column in columns if column not in table]:
        raise InputError(f"{path.name} has no numbers for {listed(absent)}.")
    return table[list(columns)].to_numpy(float)
