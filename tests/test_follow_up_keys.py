"""The keys of a study with follow-up, and what it refuses."""

import pytest

from omop_pu import parse_study
from omop_pu.core.errors import InputError
from omop_pu.runs.cache.keys import extraction_key, study_question
from omop_pu.study.question import other_question

PTSD = {"preset": "ptsd"}
ARMS = {"cohort_table": {"table": "cohort", "id": [1, 2]}}


def study(**sections):
    period = {"start": "2018-01-01", "end": "2018-12-31"}
    usual = {"period": period, "condition": PTSD, "population": ARMS, "follow_up": {}}
    return parse_study(usual | sections)


def test_the_defaults_and_the_arms():
    assert study().follow_up.days == (1, "cohort_end", 365)
    assert study().population.arms == ("1", "2")
    assert study(population={"cohort_table": {"table": "c", "id": [7]}}).population.arms == ()


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"follow_up": {"start": 9, "end": 3}}, "Swap or correct"),
        ({"follow_up": {"end": "end"}}, 'or "cohort_end"'),
        ({"follow_up": {"washout_days": -1}}, 'or "all"'),
        ({"follow_up": {"washout": 1}}, "washout_days"),
        ({"follow_up": {"sensitivity": 0.5}}, "give both"),
        ({"follow_up": {"sensitivity": 50, "positive_predictive_value": 1}}, "above 0 and up to 1"),
        ({"follow_up": {"sensitivity": {1: 0.5}, "positive_predictive_value": 1}}, "for each arm"),
        ({"population": {"cohort_table": {"table": "c", "id": [1, 1]}}}, "different ids"),
        ({"population": {}, "strata": {"by": [["cohort"]]}}, "needs several ids"),
        ({"condition": PTSD | ARMS}, "only the population has arms"),
        ({"population": ARMS | {"min_observed_days": 30}}, "die or leave early"),
        ({"condition": PTSD | {"lookback_days": 9}}, "washout takes the place"),
        ({"condition": PTSD | {"positive_predictive_value": 0.8}}, "move it under"),
        ({"strata": {"groups": {"later": PTSD | {"end": 1}}}}, "ends after the index date"),
        ({"strata": {"groups": {"dated": PTSD | {"start": "2017-01-01"}}}}, "as numbers"),
        ({"strata": {"groups": {"cohort": PTSD}}}, "another name"),
        ({"strata": {"standard_population": "who"}}, "not standardised"),
        ({"variants": {"plain": {"follow_up": False}}}, "cannot share a table"),
    ],
)
def test_a_wrong_key_is_refused_with_a_remedy(sections, message):
    with pytest.raises(InputError, match=message):
        study(**sections)


def test_another_time_at_risk_is_another_question_and_a_stated_accuracy_is_not():
    longer = study(follow_up={"end": 30})
    stated = study(follow_up={"sensitivity": 0.5, "positive_predictive_value": 0.9})
    assert other_question(study(), longer) and other_question(study(), study(follow_up=None))
    assert other_question(study(), study(population={}))
    assert other_question(study(), stated) is None
    assert (
        study_question(study()) == study_question(stated) != study_question(study(follow_up=None))
    )
    assert extraction_key(study(), None) != extraction_key(longer, None)
