"""A finished run in Python, and what a review or a rerun does to it."""

import numpy as np
import pandas as pd
import pytest

from omop_pu import InputError, estimate_review, find_cases, open_run, plan_review, regress
from tests.review.small_study import CASE, K, codes, filled, run
from tests.support.in_process import command

pytestmark = pytest.mark.usefixtures("quick_reports")

SMOKING = pd.DataFrame(
    {"person_id": K, "smoker": K % 3 == 0, "town": np.where(K % 11 < 4, "a", "b")}
)


def test_an_opened_run_is_the_run_and_its_persons_follow_the_review(tmp_path, folder):
    made = run(tmp_path / "new")
    opened = open_run(made.folder)
    assert opened == made and opened.disclosure == made.disclosure
    pd.testing.assert_frame_equal(opened.persons, made.persons)
    assert opened.inputs.matrix.shape == made.inputs.matrix.shape

    sheet = filled(folder)
    for reviewed in (estimate_review(open_run(folder), sheet), open_run(folder)):
        answered = reviewed.persons.set_index("person_id").loc[sheet.person_id, "probability"]
        assert answered.round().tolist() == CASE[sheet.person_id].tolist()
    with pytest.raises(InputError, match="not a run folder"):
        open_run(tmp_path)


def test_plans_regressions_and_lists_are_data_frames(folder):
    opened = open_run(folder)
    plan = plan_review(opened)
    assert plan["charts"].is_monotonic_increasing and plan["margin"].is_monotonic_decreasing
    regression = regress(opened, "case ~ sex")
    terms = regression.to_frame()
    assert terms.at["sex[T.male]", "coded_upper"] == regression.terms["sex[T.male]"].of_codes.upper
    uncoded, _ = find_cases(opened, 10)
    assert (
        uncoded.to_frame()["person_id"].tolist() == pd.read_csv(uncoded.path)["person_id"].tolist()
    )
    assert "person_id" not in repr(uncoded) + uncoded.model_dump_json()


def test_a_review_and_a_rerun_fit_a_regression_again_with_its_file(folder):
    formula = "case ~ smoker + town"
    first = regress(folder, formula, data=SMOKING)
    [reviewed] = estimate_review(folder, filled(folder)).regressions
    assert reviewed.terms["smoker"].margin < first.terms["smoker"].margin
    assert reviewed.terms["smoker"].of_codes == first.terms["smoker"].of_codes
    [again] = run(folder, K[:3500]).regressions
    assert (again.formula, again.persons, list(again.terms)) == (formula, 3500, list(first.terms))


def test_a_regression_that_cannot_be_fitted_again_is_named(folder):
    regress(folder, "case ~ smoker", data=SMOKING)
    [kept] = (folder / "private/regressions").iterdir()
    kept.unlink()
    rerun = run(folder)
    assert not rerun.regressions and "regressions_dropped" in codes(rerun)
    assert "case ~ smoker" in rerun.warnings[-1].message


def test_the_sample_file_gives_the_design_based_estimate_by_hand(folder):
    total = estimate_review(folder, filled(folder)).prevalence
    strata = pd.read_csv(folder / "private/chart_sample.csv").groupby("sampling_stratum")
    risks = [np.average(own["case"], weights=own["design_weight"]) for _, own in strata]
    by_hand = np.average(risks, weights=strata["stratum_size"].first())
    assert total.design_based.estimate == pytest.approx(by_hand, rel=1e-4)


def test_review_estimate_prints_what_changed(folder, tmp_path):
    filled(folder).to_csv(tmp_path / "sheet.csv", index=False)
    first = command("review", "estimate", folder, tmp_path / "sheet.csv").stdout
    assert "Before, it was" in first and "Adding the charts" in first and "records_alone" in first
    assert "PULSCAR" not in first and len(first.splitlines()) < 35
    again = command("review", "estimate", folder).stdout
    assert "The estimate has not changed." in again and "one_reading" not in again
