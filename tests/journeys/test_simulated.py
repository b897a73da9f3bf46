"""From the wheel, the pages that simulate their own data."""

import pandas as pd
import pytest

from tests.conftest import REPOSITORY
from tests.support.manual import DOCS, blocks, commands

pytestmark = pytest.mark.slow


def test_the_demo_goes_on_to_a_review_and_lists_of_cases(new_user):
    user = new_user()
    [demo, _] = commands(DOCS / "reference-tests.md")
    printed = user.types(*demo)
    assert "omop-pu review sample omop-pu-demo" in printed
    user.types("review", "sample", "omop-pu-demo")
    user.types("cases", "omop-pu-demo")
    assert user.results("omop-pu-demo/share")["prevalence"]["corrected"]["basis"] == "reference"
    methods = pd.read_csv(user.home / "omop-pu-demo/share/methods.csv")
    assert (methods.corrected_prevalence.isna() == (methods.outcome == "failed")).all()


def test_the_simulator_writes_a_cdm_and_its_truth(new_user):
    user = new_user()
    user.follows(REPOSITORY / "CONTRIBUTING.md")
    assert 0.07 < pd.read_csv(user.home / "truth.csv").case.mean() < 0.09


def test_the_compare_page_tells_coding_from_disease_pools_sites_and_varies_a_study(new_user):
    user = new_user()
    page = DOCS / "compare.md"
    for name, study in zip(("groups.toml", "varied.toml"), blocks(page, "toml"), strict=True):
        assert f"`{name}`" in page.read_text("utf-8")
        user.writes(name, study)
    user.follows(page)
    [exposed] = user.results("groups/share")["differences"]
    for found in (exposed, exposed["standardised"]):
        assert found["coded_ratio"]["direction"] == "higher"
        assert found["corrected_ratio"]["direction"] == "unclear"

    network = user.results("network")
    assert network["pooled"]["sites"] == ["North", "South"] and network["pooled_strata"]
    assert "same_persons" not in [each["code"] for each in network["warnings"]]
    varied = user.results("varied/share")
    assert list(varied["variants"]) == ["ppv", "women_under_65"]
    main, lower = (x["prevalence"]["corrected"] for x in (varied, varied["variants"]["ppv"]))
    assert lower["estimate"] == pytest.approx(0.9 * main["estimate"], rel=0.005)


def test_charts_correct_the_ratio_of_the_cohort_study(new_user):
    user = new_user()
    page = DOCS / "cohort-studies.md"
    [study], [script] = blocks(page, "toml"), blocks(page, "python")
    user.writes("cohort.toml", study)
    for arguments in commands(page):
        if "answers.csv" in arguments:
            user.runs_python(script)
        user.types(*arguments)
    results = user.results("cohort/share")
    [arms] = results["differences"]
    assert arms["risk"]["coded_ratio"]["estimate"] == pytest.approx(2, rel=0.1)
    assert arms["risk"]["corrected_ratio"]["direction"] == "unclear"
    assert arms["coding_sensitivity"]["estimate"] > 0
    assert results["regressions"][0]["measure"] == "rate"
