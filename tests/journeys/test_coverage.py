"""The journeys leave out no command and no example."""

import typer

from omop_pu.cli import app
from tests.journeys import pages
from tests.support.manual import PAGES, blocks, commands

FOLLOWED = {*pages.ON_A_CDM, *pages.ON_A_TABLE, *pages.BY_THEMSELVES}


def test_every_page_with_an_example_is_followed():
    assert {page for page in PAGES if commands(page)} == FOLLOWED
    with_studies = {page.name for page in PAGES if blocks(page, "toml")}
    assert with_studies == {*pages.WITH_STUDY_FILES, "compare.md", "cohort-studies.md"}


def test_every_command_is_shown():
    group = typer.main.get_command(app)
    every = {(name,) for name in group.commands if name != "review"}
    every |= {("review", name) for name in group.commands["review"].commands}
    shown = [arguments for page in FOLLOWED for arguments in commands(page)]
    assert {tuple(each[: 2 if each[0] == "review" else 1]) for each in shown} == every
