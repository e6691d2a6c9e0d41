"""Reading tables as people really save them, and writing tables that are safe to open."""

import csv
import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

import chardet
import numpy as np
import pandas as pd

from neurosieve.interfaces.files import replacing
from neurosieve.interfaces.numbers import MISSING, decimal_marks, is_number, parse_numbers
from neurosieve.methods.errors import InputError

MAX_TABLE_BYTES = 1024**3
ID_NAMES = (
    *("participantid", "participant", "subjectid", "subject", "subjid", "subid", "bidsid"),
    *("id", "subj", "sub", "patientid", "recordid", "srcsubjectid"),
)
SESSION_NAMES = ("sessionid", "session", "ses", "visit")
FREESURFER_ID = re.compile(r"Measure:\w+|[lr]h\.(aparc|BA)[\w.]*\.\w+")
"""The first cell of a table from asegstats2table or aparcstats2table."""
_OTHER_ID = re.compile(
    r"(?i:[\W_]id|^unnamed: 0|^(subj(ect)?|patient)[\W_]*(no|number|code)|^(ursi|guid|rid|mrn))$"
    rf"|[a-z]I[Dd]$|^({FREESURFER_ID.pattern})$"
)
_DAMAGED_WORKBOOK = (KeyError, ValueError, OSError, SyntaxError, zipfile.BadZipFile, zlib.error)
# A table holds too few words to tell all code pages apart, so only Windows' commonest compete.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1251", "gb18030", "cp932", "cp949"),
)
_DELIMITERS = "\t;|, "
_SAMPLE_ROWS = 40
_FORMULA = re.compile(r"\s*[=+\-@].", re.DOTALL)
_INVISIBLE = " \t\r\n\u00a0\u200b\ufeff"

Rows = list[list[str]]


def squash(name: str) -> str:
    """A name without its case and punctuation, so that `Subject ID` meets `subject_id`."""
    return re.sub(r"[\W_]+", "", name.casefold())


def is_identifier(column: str) -> bool:
    """Such a column is never a number: IDs are often handed out by group."""
    return squash(column) in ("", *ID_NAMES, *SESSION_NAMES) or bool(_OTHER_ID.search(column))


def read_table(path: Path, text_columns: Collection[str] = ()) -> pd.DataFrame:
    """Read TSV, CSV or xlsx. IDs and `text_columns` stay text; a missing cell is NaN.

    An unnamed first column is called `""`.
    """
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise InputError(f"it is past the limit of {MAX_TABLE_BYTES // 1024**2:,} MB")
        rows = _sheet_rows(path) if zipfile.is_zipfile(path) else _text_rows(path)
        header, body = _split_header(rows)
        return _typed(header, body, text_columns)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (InputError, csv.Error) as error:
        raise InputError(f"Cannot read {path.name}: {str(error).rstrip('.')}.") from error


def _sheet_rows(path: Path) -> Rows:
    try:
        sheet = pd.read_excel(path, header=None, dtype=str, na_filter=False, engine="openpyxl")
    except _DAMAGED_WORKBOOK as error:
        raise InputError("it is not a whole xlsx workbook; save it as xlsx, CSV or TSV") from error
    return list(map(_tidy, sheet.fillna("").itertuples(index=False)))


def read_text(path: Path) -> str:
    content = path.read_bytes()
    found = chardet.detect(content, include_encodings=_ENCODINGS, max_bytes=len(content) + 1)
    if found["encoding"] is None:
        raise InputError(f"{path.name} is not a text file")
    return content.decode(found["encoding"], errors="replace")


def _text_rows(path: Path) -> Rows:
    text = read_text(path)
    delimiter = _delimiter(text)
    lines = io.StringIO(text, newline="")
    reader = csv.reader(
        (f"{line.strip()}\n" for line in lines) if delimiter == " " else lines,
        delimiter=delimiter,
        skipinitialspace=True,
    )
    rows = list(map(_tidy, reader))
    if delimiter == "\t":
        # Editors trim the tabs at the end of a line.
        width = max(map(len, rows), default=0)
        return [row + [""] * (width - len(row)) for row in rows]
    return rows


def _delimiter(text: str) -> str:
    """The first candidate that splits most lines; commas come late, as they may be decimal."""
    lines = list(islice(filter(str.strip, io.StringIO(text, newline="")), _SAMPLE_ROWS))
    for delimiter in _DELIMITERS:
        if 2 * sum(delimiter in line for line in lines) > len(lines):
            return delimiter
    return "\t"


def _tidy(row: Sequence[str]) -> list[str]:
    cells = list(map(str.strip, row, repeat(_INVISIBLE)))
    return list(map(_unquoted, cells)) if "'" in "".join(cells) else cells


def _filled(row: list[str]) -> int:
    return len(row) - row.count("")


def _split_header(rows: Rows) -> tuple[list[str], Rows]:
    numbered = [(line, row) for line, row in enumerate(rows, start=1) if any(row)]
    if len(numbered) < 2:
        raise InputError("it needs a header and at least one row")
    sample = [row for _, row in numbered[:_SAMPLE_ROWS]]
    usual = Counter(map(_filled, sample)).most_common(1)[0][0]
    # Titles and notes above the header fill fewer cells than the rows below it.
    wide = [i for i, row in enumerate(sample) if _filled(row) >= max(usual - 1, min(usual, 2))]
    named = (i for i in wide if any(squash(cell) in ID_NAMES for cell in sample[i]))
    start = next(named, wide[0])
    header = sample[start]
    body = []
    for line, row in numbered[start + 1 :]:
        is_note = _filled(row) == 1 and len(row) < len(header)
        if not is_note and (any(row[len(header) :]) or any(header[len(row) :])):
            raise InputError(f"row {line} has {len(row)} cells, but the header has {len(header)}")
        if row != header and not row[0].startswith("# "):
            body.append(row + [""] * (len(header) - len(row)))
    if not body:
        raise InputError("it has a header but no rows")
    return header, body


def _typed(header: list[str], body: Rows, text_columns: Collection[str]) -> pd.DataFrame:
    columns = [
        (name, cells)
        for name, cells in zip(header, zip(*body, strict=False), strict=False)
        if name or any(cells)
    ]
    if any(not name for name, _ in columns[1:]):
        raise InputError("a column that holds values has no name in the header")
    if repeated := [name for name, n in Counter(name for name, _ in columns).items() if n > 1]:
        raise InputError(f"the header repeats {', '.join(map(repr, repeated[:5]))}")
    stay_text = set(map(squash, text_columns))
    candidates = {
        name: cells
        for name, cells in columns
        if not is_identifier(name) and squash(name) not in stay_text
    }
    with_commas = (cells for cells in candidates.values() if "," in "".join(cells))
    marks = decimal_marks(islice(chain.from_iterable(with_commas), 5000))
    marks |= decimal_marks(islice(chain.from_iterable(candidates.values()), 5000))
    typed: dict[str, object] = {}
    for name, cells in columns:
        numbers = parse_numbers(cells, name, marks) if name in candidates else None
        if numbers is None:
            typed[name] = pd.Series([None if cell.lower() in MISSING else cell for cell in cells])
        else:
            whole = (np.abs(numbers) < 2**53).all() and (numbers == np.rint(numbers)).all()
            typed[name] = numbers.astype(np.int64) if whole else numbers
    return pd.DataFrame(typed)


def write_table(path: Path, table: pd.DataFrame) -> Path:
    """Write a BIDS TSV. Text that a spreadsheet would run as a formula gets a leading quote."""
    # pandas takes five times as long to format the numbers.
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as stream:
        rows = chain([table.columns], table.to_numpy(object))
        csv.writer(stream, delimiter="\t", lineterminator="\n").writerows(
            map(_written, row) for row in rows
        )
    return path


def _written(cell: object) -> object:
    if isinstance(cell, float):
        return f"{cell:.9g}" if cell == cell else "n/a"
    if isinstance(cell, str):
        # The writer would not quote a lone carriage return.
        cell = cell.replace("\r", "\n")
        return f"'{cell}" if _FORMULA.match(cell) and not is_number(cell) else cell
    return "n/a" if cell is None or cell is pd.NA else cell


def read_written_table(path: Path | str, text: Collection[str] = ()) -> pd.DataFrame:
    """Undo `write_table`, quickly: for our own files, which need none of `read_table`'s care."""
    table = pd.read_csv(
        path, sep="\t", dtype=dict.fromkeys(text, str), na_values=["n/a"], keep_default_na=False
    ).rename(columns=_unquoted)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = table[name].map(_unquoted, na_action="ignore")
    return table


def _unquoted(cell: Any) -> Any:
    return (
        cell[1:] if isinstance(cell, str) and cell[:1] == "'" and _FORMULA.match(cell, 1) else cell
    )
