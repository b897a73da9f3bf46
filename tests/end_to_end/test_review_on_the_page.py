"""Three reviewers and a lead in real browsers, from the first draw to the report, on PostgreSQL."""

from collections import Counter
from itertools import cycle

import pandas as pd
import pytest

from omop_pu import open_run, preset_study, run_study, sample_review
from omop_pu.review.store import Role, all_readings
from tests.report.test_browser import browser as browser
from tests.review.in_a_browser import browsers, click, person, press, sign_in
from tests.review.page_server import started
from tests.support.in_process import command

pytestmark = pytest.mark.slow

SCHEMAS = ("--cdm-schema", "cdm", "--vocab-schema", "vocab")
TEAM = ["Reader Ä", "Reader (B)", "Reader 三"]
ERRS_EVERY = 20


def by_mouse(page, is_case):
    click(page, "Yes" if is_case else "No")
    with page.expect_navigation():
        page.click("#next")


def by_keyboard(page, is_case):
    press(page, "y Enter" if is_case else "n Enter", leaves=True)


def read_until_nothing_is_left(pages, cases):
    """The reviewers take turns. Now and then one errs, but not as an adjudicator."""
    idle = 0
    readings = 0
    for page, answers in cycle(zip(pages, (by_mouse, by_keyboard, by_keyboard), strict=True)):
        if not person(page):
            with page.expect_navigation():
                page.click("a.go")
        idle = 0 if person(page) else idle + 1
        if idle == len(pages):
            return
        if not idle:
            assert page.locator("#all").count(), "The chart has no profile."
            readings += 1
            errs = readings % ERRS_EVERY == 0 and not page.locator(".reading").count()
            answers(page, cases[person(page)] != errs)


def test_a_team_runs_a_review_from_the_page(postgres, browser, tmp_path):
    url = postgres.url(postgres.create_database())
    command("synth", "--db", url, *SCHEMAS, "--persons", 3000, "--truth", tmp_path / "truth.csv")
    truth = pd.read_csv(tmp_path / "truth.csv", dtype={"person_id": str}, index_col="person_id")
    cases = truth.case.astype(bool)
    study = preset_study("ptsd", "2018-01-01", "2019-12-31")
    schemas = {"cdm_schema": "cdm", "vocab_schema": "vocab"}
    folder = run_study(study, url, tmp_path / "run", methods=["elkan_noto"], **schemas).folder
    sample_review(folder, 30, reviewers=TEAM)

    serve = ("omop_pu", "review", "serve", folder, "--port", 0, "--db", url, *SCHEMAS)
    with started(*serve) as (server, address), browsers(browser) as new_tab:
        lead = new_tab()
        lead.goto(server.stdout.readline().split()[-1])
        lead.get_by_label("Stop at a margin").fill("3.3")
        click(lead, "Save the margin")
        reviewers = [sign_in(new_tab(), address, name) for name in TEAM]
        read_until_nothing_is_left(reviewers, cases)
        assert reviewers[0].inner_text("h1") == "Every drawn chart is read"

        lead.reload()
        assert "the margin needs about" in lead.inner_text("h1")
        lead.get_by_label("Charts", exact=True).fill("370")
        for name in TEAM:
            lead.get_by_label(name, exact=True).check()
        click(lead, "Draw the wave")
        lead.wait_for_selector(".saved")
        read_until_nothing_is_left(reviewers, cases)
        assert {page.inner_text("h1") for page in reviewers} == {"The review is finished"}

        click(lead, "Update the report")
        assert lead.inner_text("#verdict") == "supported"
        assert lead.inner_text("h1") == "The review is finished"

    roles = Counter(each.role for each in all_readings(folder / "private/review"))
    assert 100 <= roles[Role.FIRST] < 400 and roles[Role.ADJUDICATION] > 0
    finished = open_run(folder)
    prevalence = finished.persons.person_id.astype(str).map(cases).mean()
    assert finished.prevalence.corrected.lower < prevalence < finished.prevalence.corrected.upper
    assert finished.review.adjudicated == roles[Role.ADJUDICATION]
