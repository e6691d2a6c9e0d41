"""From users' files to feature sets whose rows hold the target and the covariates."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import combinations
from pathlib import Path

import pandas as pd

from neurosieve.interfaces.files import read_json
from neurosieve.interfaces.freesurfer.cohort import freesurfer_outputs, import_cohort
from neurosieve.interfaces.participants import (
    ID_COLUMNS,
    Exclusion,
    disagreements,
    find_column,
    id_key,
    join_participants,
    notes_on,
    read_participants,
    without_features,
)
from neurosieve.interfaces.storage import load_features, provenance_of
from neurosieve.methods.errors import InputError
from neurosieve.methods.features import FeatureSet
from neurosieve.methods.validation.columns import nuisances_among


@dataclass
class Inputs:
    features: list[FeatureSet]
    exclusions: list[Exclusion] = field(default_factory=list)
    excluded_columns: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    tables: list[pd.DataFrame] = field(default_factory=list)
    """The user's tables as they were given."""

    @property
    def simulated(self) -> bool:
        return any(features.provenance.get("Simulated") for features in self.features)

    def join(self, participants: pd.DataFrame) -> None:
        """Give each row its person's columns, and list whoever is on one side only."""
        self.notes += notes_on(participants)
        ids = [person for one in self.features for person in one.rows["participant_id"]]
        explained = [exclusion["participant_id"] for exclusion in self.exclusions]
        joined = [join_participants(features, participants) for features in self.features]
        self.features = [features for features, _ in joined]
        self.exclusions += [exclusion for _, unmatched in joined for exclusion in unmatched]
        self.exclusions += without_features(participants, [*ids, *explained])

    @property
    def headers(self) -> list[str]:
        names = (name for one in self.features for name in (*one.rows, *_columns(one)))
        return list(dict.fromkeys(names))

    def spelling(self, name: str) -> str:
        """The column that a user means by `name`."""
        return find_column(pd.DataFrame(columns=self.headers), name)

    def claim(self, name: str, role: str) -> str:
        """The column that a user means by `name`, which from now on is not a feature."""
        name = self.spelling(name)
        for index, features in enumerate(self.features):
            if name in _columns(features):
                self.features[index] = features = _move_to_rows(features, [name])
                self.excluded_columns[name] = role
            elif name in self.excluded_columns:
                self.excluded_columns[name] = role
            if name in features.rows:
                find_column(features.rows, name)
        return name

    def claim_confounds(self, kept: Collection[str] = ()) -> None:
        kept = set(map(self.spelling, kept))
        for name in nuisances_among(self.headers):
            if name not in kept:
                self.claim_if_present(name, "is a confound")

    def ignore(self, pattern: str) -> None:
        names = [name for name in self.headers if _matches(name, pattern)]
        if not names and "*" in pattern:
            raise InputError(f"No column matches {pattern!r} of ignore_columns.")
        ignored = set(names or [self.spelling(pattern)])
        for index, features in enumerate(self.features):
            if found := [name for name in _columns(features) if name in ignored]:
                self.features[index] = _move_to_rows(features, found)
                self.excluded_columns |= dict.fromkeys(found, "is in ignore_columns")

    def disagreements(self, name: str) -> list[str]:
        """Whom the user's tables give different values of this column."""
        pairs = combinations([table for table in self.tables if name in table], 2)
        return [one for first, second in pairs for one in disagreements(first, second, name)]

    def claim_if_present(self, name: str, role: str) -> None:
        if name in self.excluded_columns or any(name in _columns(one) for one in self.features):
            self.claim(name, role)


def _matches(name: str, pattern: str) -> bool:
    return fnmatchcase(name.casefold(), pattern.casefold())


def _columns(features: FeatureSet) -> tuple[str, ...]:
    return features.names if features.kind == "table" else ()


def _move_to_rows(features: FeatureSet, names: Collection[str]) -> FeatureSet:
    columns = pd.Index(features.names)
    moved = columns.isin(names)
    added = pd.DataFrame(features.values[:, moved], features.rows.index, columns[moved])
    return replace(
        features,
        values=features.values[:, ~moved],
        names=tuple(columns[~moved]),
        rows=features.rows.join(added.drop(columns=features.rows.columns, errors="ignore")),
    )


def read_inputs(
    paths: Sequence[Path], participants: Path | None = None, ignored: Collection[str] = ()
) -> Inputs:
    """Tables, saved voxel or covariance sets, or FreeSurfer's output, which makes one set.

    Columns that match an `ignored` pattern may hold anything.
    """
    inputs = Inputs([])
    freesurfer = freesurfer_outputs(paths)
    for path in paths:
        if path not in freesurfer:
            features = (
                load_features(path) if path.suffix == ".npy" else _read_table(path, inputs, ignored)
            )
            inputs.features.append(features)
        elif path == freesurfer[0]:
            features, faults = import_cohort(freesurfer)
            inputs.features.append(features)
            inputs.exclusions += as_exclusions(faults)
    _spell_alike(inputs.features)
    if participants is not None:
        inputs.tables.append(read_participants(participants))
        inputs.join(inputs.tables[-1])
    return inputs


def as_exclusions(reasons: dict[str, str]) -> list[Exclusion]:
    return [{"participant_id": person, "reason": reason} for person, reason in reasons.items()]


def _read_table(path: Path, inputs: Inputs, ignored: Collection[str]) -> FeatureSet:
    inputs.tables.append(table := read_participants(path))
    inputs.notes += notes_on(table)
    numbers = table.select_dtypes("number").drop(columns=list(ID_COLUMNS), errors="ignore")
    rows = table.drop(columns=numbers.columns)
    for name in rows.columns.difference(ID_COLUMNS, sort=False):
        if not any(_matches(name, pattern) for pattern in ignored):
            find_column(rows, name)
        inputs.excluded_columns[name] = "holds text"
    features = FeatureSet(numbers.to_numpy(float), rows, tuple(numbers.columns))
    sidecar = read_json(beside) if (beside := path.with_suffix(".json")).is_file() else {}
    if sidecar.get("Rows"):
        # The table may have been edited since, so what was measured is matched by ID.
        measured = pd.DataFrame(sidecar["Rows"])
        keys = [key for key in ID_COLUMNS if key in rows and key in measured]
        measured = measured.drop(columns=table.columns.difference(keys), errors="ignore")
        features = replace(features, rows=rows.merge(measured.drop_duplicates(keys), "left", keys))
    return replace(features, provenance=provenance_of(sidecar))


def _spell_alike(sets: list[FeatureSet]) -> None:
    """One person has one ID, even if it is `sub-01` in one row or table and `01` in the next."""
    for column, prefix in zip(ID_COLUMNS, ("sub", "ses"), strict=True):
        first: dict[str, str] = {}
        for rows in (features.rows for features in sets if column in features.rows):
            rows[column] = [
                first.setdefault(id_key(label, prefix), label) if isinstance(label, str) else label
                for label in rows[column]
            ]
