"""The main steps on small data, which .ci/run takes both on Linux and under Wine."""

import json
from dataclasses import replace

import pandas as pd
import pytest

from tests.journeys.test_on_a_table import CASE, TABLE
from tests.support.command_line import PTSD

pytestmark = pytest.mark.slow

RUN = ("run", *PTSD, "--db", "cdm", "--method", "roc_mixture", "--out", "results")
LARGE_STUDY = """
[period]
start = 2018-01-01
end = 2019-12-31
[condition]
preset = "ptsd"
[strata]
by = [["care_site"]]
[analysis]
sample_above = 1_000
sample_size = 3_000
"""


@pytest.fixture
def user(new_user):
    """Works in a folder that is named as Windows' users name theirs."""
    user = new_user()
    home = user.home / "Zoë's studies (2019)"
    home.mkdir()
    return replace(user, home=home)


def test_the_demo_writes_its_report(user):
    user.types("demo", "--persons", 3000)
    assert "Corrected prevalence" in user.reads("omop-pu-demo/share/report.html")


def test_a_cdm_of_files_is_counted_run_reviewed_regressed_and_run_again(user):
    (user.home / "cdm").mkdir()
    user.types("synth", "--db", "cdm", "--persons", 4000, "--truth", "truth.csv")
    truth = pd.read_csv(user.home / "truth.csv", dtype={"person_id": str})
    user.cases = dict(zip(truth.person_id, truth.case.astype(bool), strict=True))
    counted = json.loads(user.types("count", *PTSD, "--db", "cdm", "--json"))

    user.types(*RUN)
    assert user.results("results/private")["population"]["coded"] == counted["population"]["coded"]

    user.types("review", "sample", "results", "--size", 200)
    user.types("review", "serve", "results", "--db", "cdm")
    user.types("review", "estimate", "results", "results/private/review/sheet.csv")
    user.types("regress", "results", "case ~ age + sex")
    reviewed = user.results("results/private")
    found = reviewed["prevalence"]["corrected"]
    assert found["basis"] == "review" and found["lower"] < truth.case.mean() < found["upper"]
    assert len(reviewed["regressions"][0]["terms"]) == 2

    user.types(*RUN)
    assert user.results("results/private")["prevalence"] == reviewed["prevalence"]


def test_a_large_cdm_is_counted_whole_and_read_for_a_sample(user):
    user.types("synth", "--db", "cdm.duckdb", "--persons", 6000)
    user.writes("study.toml", LARGE_STUDY)
    counted = json.loads(user.types("count", *PTSD, "--db", "cdm.duckdb", "--json"))
    user.types("run", "study.toml", "--db", "cdm.duckdb", "--method", "roc_mixture", "--out", "run")
    user.types("cases", "run", "--everyone")
    assert user.results("run/private")["population"]["coded"] == counted["population"]["coded"]
    sample, everyone = (
        pd.read_csv(user.home / f"run/private/{name}.csv") for name in ("persons", "everyone")
    )
    assert len(sample) < len(everyone) == counted["population"]["persons"]


def test_a_table_keeps_its_accents(user):
    table = TABLE.replace({"clinic": {"north": "Łódź", "south": "Århus"}})
    table.to_csv(user.home / "cohort.csv", index=False)
    columns = ("--label", "coded", "--id", "person_id", "--code-days", "days", "--by", "clinic")
    user.types("estimate", "cohort.csv", *columns, "--method", "roc_mixture", "--out", "results")
    found = user.results("results/private")["prevalence"]["corrected"]
    assert found["lower"] < CASE.mean() < found["upper"]
    assert set(pd.read_csv(user.home / "results/share/strata.csv").label) >= {"Łódź", "Århus"}
