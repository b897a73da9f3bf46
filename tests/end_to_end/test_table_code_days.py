"""A table with code days and strata, from its run to the words that are shared."""

import numpy as np
import pandas as pd
import pytest

from omop_pu import estimate_table, suppress
from omop_pu.report.share import rendered_files

pytestmark = pytest.mark.slow

SITE = "../<b>Site</b> 2"
METHODS = ["roc_mixture", "repeat_codes"]


def persons(size=3003):
    rng = np.random.default_rng(0)
    case, severity = rng.random(size) < 0.35, rng.exponential(size=size)
    days = rng.poisson(1.5 * severity) * case
    site = rng.choice(["=North", "<i>south"], size).astype(object)
    site[np.r_[np.flatnonzero(days)[:2], np.flatnonzero(days == 0)[:30]]] = "tiny"
    return pd.DataFrame(
        {
            "coded": days > 0,
            "days": days,
            "lab": rng.normal(case * (1.5 + severity)),
            "visits": days + rng.poisson(4, size),
            "Age": rng.integers(18, 90, size),
            "year": rng.choice([2018, 2019], size),
            SITE: site,
        }
    )


@pytest.fixture(scope="module")
def run():
    roles = {"code_days": "days", "visits": "visits", "by": ["age", "year", SITE]}
    return estimate_table(persons(), "coded", methods=METHODS, jobs=1, **roles)


def test_the_code_days_lead_and_every_stratum_adds_up(run):
    headline = run.prevalence.corrected
    assert headline.method == "repeaters_and_pulscar"
    repeaters = (persons().days >= 2).mean()
    pulscar = run.methods["pulscar"].corrected.estimate
    assert headline.estimate == pytest.approx(np.sqrt(3 * repeaters * pulscar), rel=1e-3)
    assert headline.lower < 0.35 < headline.upper
    assert run.methods["repeat_codes"].prevalence == pytest.approx(0.35, rel=0.15)
    for name in ("age_group", "year_column"):
        rows = [row for row in run.strata if name in row.levels]
        cases = sum(row.population.persons * row.prevalence.corrected.estimate for row in rows)
        assert cases == pytest.approx(headline.estimate * run.population.persons)


def test_the_shared_files_say_what_led_and_keep_text_as_text(run):
    files = rendered_files(suppress(run, 5))
    page, paragraph = files["report.html"], files["methods.txt"]
    assert "figures/strata_b_site_b2.svg" in files
    assert "<i>south" not in page
    assert "<b>Site" not in page
    assert "'=north" in files["strata.csv"]
    assert "Rocchetti" in paragraph


def test_the_points_of_label_removal_give_no_exact_count_back(run):
    shared = suppress(run, 5)
    for method in shared.methods.values():
        lost = (
            np.array([x.removed for x in method.label_removal.points])
            / shared.prevalence.coded.estimate
        )
        assert lost * 20 == pytest.approx((lost * 20).round(), abs=0.05)


def test_a_second_count_of_the_codes_is_no_feature():
    table = persons().assign(late=lambda each: np.random.default_rng(1).binomial(each.days, 0.5))
    found = estimate_table(table, "coded", code_days="days", methods=["pulscar"], jobs=1)
    assert not {"late", "days"} & set(found.inputs.features["name"])
    [warning] = [each for each in found.warnings if each.code == "code_count_column"]
    assert 'itself: "late". Check' in warning.message
    assert found.headline_named
