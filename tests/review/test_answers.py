"""Answers from every source, through reruns and kills, to the estimate."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from omop_pu import (
    InputError,
    estimate_review,
    rebuild_report,
    review_status,
    sample_review,
)
from omop_pu.review.store import Reading, add_readings
from omop_pu.runs.finished import read_store
from tests.review.small_study import PERSONS, STUDY, K, codes, filled, run
from tests.support.in_process import command

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("one_set_of_priors")]


def holds(results):
    return results.prevalence.corrected.lower < 0.1 < results.prevalence.corrected.upper


def test_copies_of_a_plain_sheet_add_up_and_are_one_reading(folder):
    sheet = filled(folder)
    estimate_review(folder, sheet.assign(case=sheet.case[:150]))
    whole = estimate_review(folder, sheet.assign(case=sheet.case[150:], Ward="=B 2"))
    assert (whole.review.unreviewed, whole.verdict, codes(whole)) == (0, "caution", {"one_reading"})
    assert estimate_review(folder, [sheet[:60], sheet]).review == whole.review
    kept = pd.read_csv(folder / "private/chart_answers.csv")
    assert (kept.ward == "'=B 2").sum() == 300


def test_an_old_sheet_undoes_no_later_correction(folder):
    sheet = filled(folder, reviewer="a")
    estimate_review(folder, sheet)
    person = sheet.person_id[sheet.case == "no"].iloc[0]
    correction = Reading(person=str(person), reviewer="a", answer="yes", seen="profile", seconds=90)
    add_readings(folder / "private/review", [correction])
    assert estimate_review(folder, sheet).review.from_profile == 1
    assert read_store(folder).persons.probability[person] == 1
    assert "answers rest on the profile alone" in (folder / "share/report.html").read_text("utf-8")
    assert review_status(folder).reviewers["a"].minutes == 1.5


def test_second_readings_measure_the_readers_and_correct_the_figure(folder):
    first = estimate_review(folder, filled(folder, errs=1))
    assert "one reader's review" in (folder / "share/report.html").read_text("utf-8")
    assert "review serve" in command("report", folder).stdout.split("Next step")[1]
    assert "second readings" in review_status(folder).next_step
    second = estimate_review(folder, filled(folder, "second_reading", errs=2, reviewer="b"))
    assert codes(second) == {"unresolved_disagreements"}
    settled = estimate_review(folder, filled(folder, "disagreements"))
    assert (holds(first), holds(second), holds(settled)) == (False, True, True)
    assert settled.verdict == "supported"
    found = settled.review
    assert found.reader_sensitivity.lower < 0.9 < found.reader_sensitivity.upper
    assert found.reader_specificity.lower < 0.95 < found.reader_specificity.upper
    assert "Hui SL" in (folder / "share/report.html").read_text("utf-8")


def test_a_stated_accuracy_corrects_one_reading(folder):
    with pytest.raises(InputError, match="both"):
        estimate_review(folder, filled(folder), reader_sensitivity=0.9)
    naive = estimate_review(folder, filled(folder, errs=1))
    study = STUDY.replace(review={"reader_sensitivity": 0.9, "reader_specificity": 0.95})
    stated = run(folder, study=study)
    assert 0.1 < stated.review.prevalence.estimate < naive.review.prevalence.estimate - 0.01
    assert stated.review.prevalence.margin > naive.review.prevalence.margin
    assert "one_reading" not in codes(stated)
    assert run(folder).review == naive.review
    given = estimate_review(folder, reader_sensitivity=0.9, reader_specificity=0.95)
    assert given.review == stated.review == run(folder).review


def test_status_says_when_to_stop_and_the_unread_rest_is_no_fault(folder):
    assert "300 to go" in review_status(folder).next_step
    sheet = filled(folder)
    estimate_review(folder, sheet[:60], reader_sensitivity=1, reader_specificity=1)
    assert not review_status(folder, 0.2).may_stop
    assert "pending_charts" not in codes(estimate_review(folder, sheet[:200]))
    status = json.loads(command("review", "status", folder, "--json").stdout)
    assert (status["may_stop"], status["answered"], status["wanted_margin"]) == (True, 200, 0.2)
    assert "more should reach" in command("review", "status", folder, "--margin", 0.005).stdout
    assert "pending_charts" in codes(estimate_review(folder))
    with pytest.raises(InputError, match="two percentage points"):
        review_status(folder, 2)


def test_answers_outlive_persons_who_leave_and_join(folder):
    sheet = filled(folder)
    before = estimate_review(folder, sheet).prevalence.corrected
    undrawn = np.setdiff1d(K[:4000], sheet.person_id)
    after = run(folder, np.setdiff1d(K[:4000], undrawn[1]))
    assert after.prevalence.corrected.ends == pytest.approx(before.ends, rel=0.02)
    fewer = run(folder, np.setdiff1d(K[:4000], sheet.person_id[:10]))
    assert (fewer.review.sampled, fewer.review.unreviewed) == (290, 0)
    assert estimate_review(folder, sheet).review == fewer.review

    grown = run(folder, K)
    assert (grown.review.sampled, grown.review.bands[-1].persons) == (300, 2000)
    assert "undrawn_persons" in codes(grown)
    sample_review(folder, 100)
    wave = filled(folder, "sheet_2")
    assert (wave.person_id >= 4000).mean() > 2 / 3
    whole = estimate_review(folder, wave)
    assert holds(whole) and "undrawn_persons" not in codes(whole)


def test_ids_that_were_dealt_anew_take_no_answers(folder):
    estimate_review(folder, filled(folder))
    rerun = run(folder, persons=PERSONS.assign(person_id=K[::-1] % 4000))
    assert (rerun.review, "review_outdated" in codes(rerun)) == (None, True)
    with pytest.raises(InputError, match="have changed"):
        estimate_review(folder)
    assert run(folder).review.unreviewed == 0


KILLED = """
import os, pathlib, sys, omop_pu

rename = pathlib.Path.replace
def replace(path, target):
    rename(path, target)
    if sys.argv[2] in (path.name, target.name) and (path.name == sys.argv[2]) == int(sys.argv[3]):
        os._exit(9)
pathlib.Path.replace = replace
omop_pu.estimate_review(sys.argv[1], sys.argv[1] + "/filled.csv")
"""


@pytest.mark.parametrize("going", [0, 1])
def test_a_killed_estimate_is_finished_by_the_next_command(folder, going):
    filled(folder).to_csv(folder / "filled.csv", index=False)
    killed = subprocess.run([sys.executable, "-c", KILLED, folder, "persons.csv", str(going)])
    assert killed.returncode == 9
    found = rebuild_report(folder, 0).prevalence.corrected
    assert found.basis == "review"
    assert read_store(folder).persons.probability.mean() == pytest.approx(found.estimate)


@pytest.mark.parametrize("labels", [False, True])
def test_redcap_takes_the_wave_and_its_export_is_read_back(folder, labels):
    home, sheet = folder / "private/review", filled(folder)
    fields = pd.read_csv(home / "redcap_dictionary.csv", index_col=0)
    export = pd.read_csv(home / "redcap_import.csv")
    assert (fields.shape[1], list(fields.index[:4])) == (17, list(export))
    assert "case" not in fields.index
    export = export.reindex(columns=fields.index).assign(is_case=sheet.case, onset="2018-02-01")
    if labels:
        export = export.assign(is_case=sheet.case.str.title())
        export = export.rename(columns=fields["Field Label"]).assign(**{"Complete?": "Complete"})
    found = estimate_review(folder, export).review
    assert found == estimate_review(folder, sheet, replace_all=True).review
    assert pd.read_csv(folder / "private/chart_answers.csv").onset[0] == "2018-02-01"
