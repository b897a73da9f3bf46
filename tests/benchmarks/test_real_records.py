import pytest

from benchmarks.real_records import Outcome, fitted_factors, held_out_range
from benchmarks.real_records_data import read_task
from benchmarks.real_records_jobs import CDM, CODE_DAYS, HEADLINE_METHODS, PLAIN, run_task
from omop_pu.stats.intervals import Interval
from omop_pu.validation.plausible import RangeRule

HEADLINE = Interval(0.1, 0.09, 0.12)


def outcome(task, form, truth):
    lower, upper = RangeRule(2.0, above=1.2).limits(HEADLINE, 0.05)
    plausible = {"lower": lower, "upper": upper, "factor": 2.0}
    prevalence = {
        "coded": {"estimate": 0.05},
        "corrected": vars(HEADLINE) | {"method": "any"},
        "plausible": plausible | {"headline_gamma": 0, "gamma": 0, "curve": []},
    }
    methods = {} if form == PLAIN else {"repeat_codes": {"corrected": vars(HEADLINE)}}
    return Outcome(task, form, {"truth": truth, "prevalence": prevalence, "methods": methods})


def test_no_form_of_a_task_calibrates_its_own_range():
    truths = {"a": 0.15, "b": 0.15, "far": 0.9}
    every = [outcome(t, form, x) for t, x in truths.items() for form in (CODE_DAYS, CDM, PLAIN)]
    assert min(fitted_factors(every)) > 7
    for each in every[-3:]:
        expected = RangeRule(1.5, above=1.2).limits(HEADLINE, 0.05)
        assert held_out_range(each, every) == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.parametrize(("task", "form"), [("meps_diabetes", CODE_DAYS), ("meps_arthritis", CDM)])
def test_repeat_codes_bring_a_real_task_within_its_range(outside_data, task, form):
    table = read_task(task, outside_data)
    found, truth = run_task(table, form, HEADLINE_METHODS).prevalence, table["truth"].mean()
    assert found.coded.estimate == pytest.approx(table["label"].mean())
    assert found.corrected.method == "repeat_codes"
    assert abs(found.corrected.estimate - truth) < 0.6 * (truth - found.coded.estimate)
    assert found.plausible.lower <= truth <= found.plausible.upper
