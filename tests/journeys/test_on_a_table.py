"""The whole manual from the wheel, on a made-up table. Each test follows the last."""

import numpy as np
import pandas as pd
import pytest

from tests.journeys import in_python, pages
from tests.support.manual import DOCS, commands

pytestmark = pytest.mark.slow

SIZE = 6000
RANDOM = np.random.default_rng(0)
CASE = RANDOM.random(SIZE) < 0.15
DAYS = RANDOM.poisson(0.9, SIZE) * CASE
TABLE = pd.DataFrame(
    {
        "person_id": np.arange(SIZE) + 1001,
        "coded": np.where(DAYS > 0, "yes", "no"),
        "days": DAYS,
        "visits": DAYS + RANDOM.poisson(4, SIZE),
        "sex": RANDOM.choice(["female", "male"], SIZE),
        "age": RANDOM.integers(18, 90, SIZE),
        "exposed": RANDOM.choice(["yes", "no"], SIZE),
        "clinic": RANDOM.choice(["north", "south"], SIZE),
        "symptoms": RANDOM.poisson(1 + 3 * CASE),
        "drug": RANDOM.random(SIZE) < np.where(CASE, 0.5, 0.05),
    }
)


@pytest.fixture(scope="module")
def user(new_user):
    user = new_user()
    TABLE.to_csv(user.home / "cohort.csv", index=False)
    TABLE[["person_id"]].assign(case=CASE).to_csv(user.home / "truth.csv", index=False)
    user.cases = dict(zip(TABLE.person_id.astype(str), CASE, strict=True))
    user.follows(pages.ON_A_TABLE[0])
    return user


@pytest.mark.parametrize("page", pages.ON_A_TABLE[1:], ids=lambda page: page.stem)
def test_the_next_page(user, page):
    assert user.follows(page)
    assert user.results("results/share")["prevalence"]["corrected"]["basis"] == "review"


def test_the_reviewed_table_finds_the_truth_and_a_rerun_keeps_it(user):
    user.types(*commands(DOCS / "first-study.md")[-1])
    before = user.results("results/private")["prevalence"]
    assert before["corrected"]["lower"] < CASE.mean() < before["corrected"]["upper"]
    user.follows(pages.ON_A_TABLE[0])
    assert user.results("results/private")["prevalence"] == before
    assert user.results("results/share")["min_cell_count"] == 11


def test_every_function(user):
    user.runs_python(
        "import omop_pu\n"
        "source = {}\n"
        "options = {'id_column': 'person_id', 'code_days': 'days', 'methods': ['roc_mixture']}\n"
        "run = omop_pu.estimate_table('cohort.csv', 'coded', 'in_python', **options)\n"
        + in_python.AFTER_ANY_RUN
    )
    assert (user.home / "both/report.html").is_file()


def test_a_table_with_a_test_and_without_ids(new_user):
    user = new_user()
    results = pd.Series(np.where(CASE, "yes", "no")).mask(TABLE.index % 4 > 0)
    table = TABLE.drop(columns=["person_id", "days"]).assign(positive=results)
    table.to_csv(user.home / "cohort.csv", index=False)
    user.cases = {str(line): case for line, case in enumerate(CASE, 2)}
    [_, estimate] = commands(DOCS / "reference-tests.md")
    user.types(*estimate)
    assert user.results("results/share")["prevalence"]["corrected"]["basis"] == "reference"
    for name in ("reviewers-page.md", "case-finding.md", "regression.md"):
        user.follows(DOCS / name)
    found = user.results("results/private")["prevalence"]["corrected"]
    assert found["basis"] == "review" and found["lower"] < CASE.mean() < found["upper"]
