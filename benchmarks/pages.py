"""From a benchmark's rows to the tables between its two marks in the manual."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

ROOT = Path(__file__).parents[1]
_BLOCK = re.compile(r"(<!-- benchmark (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)

Row = dict[str, object]
Rows = Iterator[Row]
"""What a benchmark yields. Neighbours with the same keys make a table."""


def marked_benchmarks(docs: Path = ROOT / "docs") -> dict[str, Path]:
    """The page of each `module.function`."""
    pages = sorted(docs.glob("*.md"))
    return {found[2]: page for page in pages for found in _BLOCK.finditer(page.read_text())}


def rewrite(name: str, tables: str, docs: Path = ROOT / "docs") -> None:
    def renewed(block: re.Match[str]) -> str:
        return f"{block[1]}\n{tables}\n\n{block[3]}" if block[2] == name else block[0]

    page = marked_benchmarks(docs)[name]
    page.write_text(_BLOCK.sub(renewed, page.read_text()))


def markdown(rows: Iterable[Row]) -> str:
    def line(cells: Iterable[object]) -> str:
        return "| " + " | ".join(map(str, cells)) + " |"

    return "\n\n".join(
        "\n".join([line(header), "|---" * len(header) + "|", *(line(r.values()) for r in table)])
        for header, table in groupby(rows, key=list)
    )


def result(measure: str, value: object) -> Row:
    """A row of the plainest table."""
    return {"Measure": measure, "Result": value}


def cluster_rows(clusters: Iterable[Row]) -> Rows:
    for cluster in clusters:
        yield {
            "Significant cluster in": cluster["map"],
            "Region": cluster["region"],
            "Voxels": cluster["voxels"],
            "Peak t": f"{cluster['peak']:.1f}",
            "Corrected p": f"{cluster['p_corrected']:.2g}",
        }


def rounded(value: float, digits: int = 2) -> str:
    """To significant digits, without an exponent: a time varies too much for more."""
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    return f"{float(f'{mantissa}e{exponent}'):,.{max(0, digits - 1 - int(exponent))}f}"


def against(ours: float, theirs: float) -> str:
    """A peer's seconds, and how many times ours they are."""
    return f"{rounded(theirs)} ({rounded(theirs / ours)}x)"


def span(values: Iterable[float], spec: str = ".2f") -> str:
    ordered = sorted(values)
    return f"{ordered[0]:{spec}} to {ordered[-1]:{spec}}"
