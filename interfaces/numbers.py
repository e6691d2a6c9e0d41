"""Numbers as people and spreadsheets write them."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosieve.methods.errors import InputError

_EXCEL_ERRORS = ("#n/a", "#null!", "#div/0!", "#value!", "#ref!", "#num!", "#name?")
MISSING = frozenset(
    {"", "n/a", "na", "n.a.", "nan", "null", "<na>", "-", "--", ".", "?", *_EXCEL_ERRORS}
)
MISSING_CODES = (-99999, -9999, -999, -99, 99, 999, 9999, 99999)
_FEWEST_TO_TELL_A_CODE = 10
_MOST_LABELS = 5
_TIDY = str.maketrans("\u2212\u2013", "--", "\u00a0\u202f\u2009'\u2019")
_EXPONENT = r"(?:[eE][+-]?\d+)?"
_BY_DECIMAL_MARK = {
    ".": re.compile(rf"[+-]?(?:[1-9]\d{{0,2}}(?:,\d{{3}})+|\d+|(?=\.\d))(?:\.\d*)?{_EXPONENT}"),
    ",": re.compile(rf"[+-]?(?:[1-9]\d{{0,2}}(?:\.\d{{3}})+|\d+|(?=,\d))(?:,\d*)?{_EXPONENT}"),
}
_INFINITE = re.compile(r"[+-]?inf(?:inity)?", re.IGNORECASE)
_HUNDREDS = re.compile(r"[1-9]\d\d")
_SPACE_IN_THOUSANDS = re.compile(r"(?<=\d) (?=\d{3}(?!\d))")


def _readings(cell: str) -> dict[str, float]:
    """What a cell is worth under each decimal mark that fits it."""
    if cell.lower() in MISSING:
        return dict.fromkeys(".,", np.nan)
    text = _SPACE_IN_THOUSANDS.sub("", cell.translate(_TIDY))
    if _INFINITE.fullmatch(text):
        return dict.fromkeys(".,", float(text))
    return {
        mark: float(text.replace("," if mark == "." else ".", "").replace(",", "."))
        for mark, pattern in _BY_DECIMAL_MARK.items()
        if pattern.fullmatch(text)
    }


def is_number(cell: str) -> bool:
    return cell.lower() not in MISSING and bool(_readings(cell))


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that these cells prove: `0,5` proves the comma, `1,234` nothing."""
    return {mark for cell in cells if len(found := _readings(cell)) == 1 for mark in found}


def parse_numbers(
    cells: Sequence[str], column: str, table_marks: set[str]
) -> NDArray[np.float64] | None:
    """A column as numbers, or None if it holds text."""
    unproven = not table_marks and "." in "".join(cells)
    if unproven and any(map(_HUNDREDS.fullmatch, cells)) and not decimal_marks(cells):
        # Beside 995, is 1.144 a thousand times smaller, or about the same?
        table_marks = {".", ","}
    if "," not in table_marks and "_" not in "".join(cells):
        try:
            return np.array(["nan" if cell == "n/a" else cell for cell in cells], dtype=float)
        except ValueError:
            pass
    readings = [_readings(cell) for cell in cells]
    if not all(readings):
        return None
    marks = decimal_marks(cells) or table_marks
    values = np.empty(len(cells))
    for index, (cell, reading) in enumerate(zip(cells, readings, strict=True)):
        if len(reading) == 1 or not abs(reading["."] - reading[","]) > 0:
            values[index] = next(iter(reading.values()))
        elif len(marks) == 1:
            values[index] = reading[min(marks)]
        elif not marks and "," not in cell:
            values[index] = reading["."]
        else:
            raise InputError(
                f"{cell!r} in column {column!r} could be {reading['.']:g} or {reading[',']:g}."
                " Save the table with decimal points and no thousands separators."
            )
    return values


def is_beyond(codes: NDArray[np.float64], largest: Any) -> NDArray[np.bool_]:
    """Whether codes are too large to be values. A real 99 is far likelier than a real 999."""
    return np.abs(codes) > np.where(np.abs(codes) == 99, 4, 2) * largest


def missing_codes(column: NDArray[np.float64]) -> list[float]:
    """The codes, such as -999, that the rest of a column shows to stand for a missing value."""
    coded = np.isin(column, MISSING_CODES)
    codes, uses = np.unique(column[coded], return_counts=True)
    rest, counts = np.unique(column[~coded & ~np.isnan(column)], return_counts=True)
    far = is_beyond(codes, np.abs(rest).max(initial=0))
    telling = counts.sum() >= _FEWEST_TO_TELL_A_CODE and len(rest) > 1
    # Among a few labels, a code that is as common as they are is one more label.
    label = (len(rest) <= _MOST_LABELS) & (uses >= counts.min(initial=len(column)) / 2)
    certain = (codes <= -999) & (far | (rest >= 0).all())
    return list(codes[certain | (far & telling & ~label)])
