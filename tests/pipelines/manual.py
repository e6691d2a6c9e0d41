"""The manual's pages, and the examples on them."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language=r"\w*"):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [text for kind, text in found if re.fullmatch(language, kind)]


def commands(page):
    """Each command's words after `neurosieve`, but not those that continue a `docker run`."""
    text = "".join(blocks(page)).replace("\\\n", " ")
    lines = re.findall(r"^ *(?:uv run )?neurosieve (.*)", text, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]
