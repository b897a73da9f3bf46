"""The questionnaire's scenario is `hurdle`, with scores of a known accuracy."""

import pandas as pd
import pytest

from synthetic_cdm import simulate
from synthetic_cdm.questionnaire import CONCEPT_ID


def test_it_only_adds_scores_of_the_stated_accuracy_to_hurdle():
    plain, cdm = (simulate(20_000, name, concepts=200) for name in ("hurdle", "questionnaire"))
    pd.testing.assert_frame_equal(plain.truth, cdm.truth)
    assert CONCEPT_ID not in set(plain.tables["concept"]["concept_id"])
    assert (cdm.tables["concept"]["concept_id"] == CONCEPT_ID).sum() == 1
    scores = cdm.tables["measurement"].iloc[len(plain.tables["measurement"]) :]
    assert set(scores["measurement_concept_id"]) == {CONCEPT_ID}

    persons = cdm.truth.query("observed_days > 0").set_index("person_id")
    score = scores.set_index("person_id")["value_as_number"].reindex(persons.index)
    tested, old = score.notna(), persons["age"] >= 50
    assert tested.mean() == pytest.approx(0.2, abs=0.01)
    assert tested[persons["coded"]].mean() > 2 * tested[~persons["coded"]].mean()
    assert tested[~old].mean() > 1.2 * tested[old].mean()
    assert (score[tested & persons["case"]] >= 33).mean() == pytest.approx(0.85, abs=0.045)
    assert (score[tested & ~persons["case"]] < 33).mean() == pytest.approx(0.9, abs=0.015)
