"""A page is a list of sections; one template renders every page."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader

SIMULATED = "The data are simulated: these results say nothing about real people."


@dataclass(frozen=True)
class Picture:
    path: Path
    """A PNG file; the page embeds it."""
    caption: str


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame
    caption: str = ""


@dataclass(frozen=True)
class Link:
    """Stands in a section, or in a table's cell."""

    text: str
    target: str
    """Relative to the page."""


@dataclass(frozen=True)
class Notice:
    """A paragraph that readers must not miss."""

    text: str


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[str | Notice | Table | Picture | Link] = field(default_factory=tuple)
    """A string is a paragraph. All text is escaped."""


def _cell(value: object) -> str:
    if value is None or value is pd.NA or value != value:
        return "n/a"
    if isinstance(value, float):
        return f"{value:z,.0f}" if abs(value) >= 99.95 or value.is_integer() else f"{value:#.3g}"
    return str(value)


def render_page(title: str, sections: Sequence[Section], subtitle: str = "") -> str:
    """One HTML page that needs no other file and no network."""
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True)
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["cell"] = _cell
    environment.filters["base64"] = lambda path: base64.b64encode(path.read_bytes()).decode()
    return environment.get_template("page.html.j2").render(
        title=title, subtitle=subtitle, sections=sections, version=version("neurosieve")
    )
