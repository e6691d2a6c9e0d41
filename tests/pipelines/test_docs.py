"""The manual's commands, examples and links work."""

import re

import pytest

from benchmarks.pages import markdown, marked_benchmarks, rewrite, rounded
from neurosieve.pipelines.cli import parse
from neurosieve.pipelines.cluster.profile import load_profile
from neurosieve.pipelines.plan import study_settings
from neurosieve.pipelines.settings import load_study
from tests.pipelines.manual import PAGES, ROOT, blocks, commands


@pytest.mark.parametrize(
    "words", [words for page in PAGES for words in commands(page)], ids=" ".join
)
def test_every_command_has_valid_options_and_settings(words):
    arguments = parse(words)
    assert arguments.command == words[0]
    if words[0] in ("run", "check", "submit", "reproduce"):
        assert study_settings(arguments)


def test_the_settings_files_load(tmp_path):
    (tmp_path / "study.toml").write_text(blocks(ROOT / "docs/settings.md", "toml")[0])
    assert load_study(str(tmp_path / "study.toml")).rest.fwhm_mm == 4
    (tmp_path / "site.toml").write_text(blocks(ROOT / "docs/cluster.md", "toml")[0])
    assert load_profile(str(tmp_path / "site.toml")).image == tmp_path / "neurosieve.sif"


@pytest.mark.parametrize("name", marked_benchmarks())
def test_each_measured_table_names_a_benchmark_and_holds_its_figures(name):
    module, function = name.split(".")
    assert f"\ndef {function}(work: Path)" in (ROOT / "benchmarks" / f"{module}.py").read_text()
    assert f"<!-- benchmark {name} -->\n\n| " in marked_benchmarks()[name].read_text()


def test_a_benchmark_renews_its_own_tables_and_nothing_else(tmp_path):
    old = "<!-- benchmark a.{} -->\nold\n<!-- end -->\n"
    (page := tmp_path / "page.md").write_text(f"Text\n{old.format('x')}More\n{old.format('y')}")
    rows = [{"n": 1, "s": rounded(0.0996)}, {"n": 2, "s": rounded(46123)}, {"r": rounded(2.04)}]
    rewrite("a.x", markdown(rows), tmp_path)
    assert page.read_text() == (
        "Text\n<!-- benchmark a.x -->\n\n| n | s |\n|---|---|\n| 1 | 0.10 |\n| 2 | 46,000 |\n\n"
        f"| r |\n|---|\n| 2.0 |\n\n<!-- end -->\nMore\n{old.format('y')}"
    )


def test_the_python_examples_run(capsys):
    for example in blocks(ROOT / "docs/python.md", "python"):
        exec(example, {})
    assert len(capsys.readouterr().out.splitlines()) == 5


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
