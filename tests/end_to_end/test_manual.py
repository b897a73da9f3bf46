"""The manual's links, options and sentences. tests/journeys follows its examples."""

import re

import pytest
import typer

import omop_pu
from omop_pu.cli import app
from tests.conftest import REPOSITORY
from tests.support.manual import DOCS, PAGES, blocks, commands


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_python_in_a_pages_sentences_runs(page):
    assert page.name in ("python.md", "cohort-studies.md") or not blocks(page, "python")
    for call, name in re.findall(r"`((\w+)[\w.]*\([^`]*\))`", page.read_text("utf-8")):
        if name[0].isupper() and name in omop_pu.__all__:
            eval(call, {name: getattr(omop_pu, name)})


def test_the_readme_lists_every_page():
    listed = set(
        re.findall(r"\(docs/([\w-]+\.md)\)", (REPOSITORY / "README.md").read_text("utf-8"))
    )
    assert listed >= {page.name for page in DOCS.glob("*.md")}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_page_has_working_commands_and_links(page, monkeypatch):
    monkeypatch.setenv("OMOP_PU_DB", "cdm.sqlite")
    for arguments in commands(page):
        chosen = typer.main.get_command(app)
        while hasattr(chosen, "commands"):
            chosen = chosen.commands[arguments.pop(0)]
        chosen.make_context("omop-pu", arguments)
    for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
