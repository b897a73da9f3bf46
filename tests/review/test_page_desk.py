"""Who gets which chart, and what their answers are stored as."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import pytest

from omop_pu.core.errors import InputError, SystemFailure
from omop_pu.review.app.desk import Outdated, Task
from omop_pu.review.app.ledger import LEDGER
from omop_pu.review.key import Rules, SampleKey, Wave, store_key
from omop_pu.review.reviewers import assignments, checked_name, checked_team, file_stem
from omop_pu.review.store import Reading, Role, add_readings, all_readings
from tests.review.page_server import CHARTS, desk_at

FIRST, SECOND, *_ = map(Task, CHARTS)
RULING = Task(FIRST.chart, is_ruling=True)
TEAM = ["A", "B", "C"]


def read_all(desk, reviewer, answer):
    charts = []
    while task := desk.deal(reviewer):
        desk.file(reviewer, task, {"answer": answer})
        charts.append(task.chart)
    return charts


def disputed(home, **rules):
    store_key(home, SampleKey(rules=Rules(**rules)))
    desk = desk_at(home, stopped=True)
    desk.file("a", FIRST, {"answer": "yes"})
    desk.file("b", FIRST, {"answer": "no"})
    return desk


def shared_out(home, **rules):
    wave = Wave(size=len(CHARTS), seed=0, reviewers=TEAM, overlap=0.3)
    key = SampleKey(charts=CHARTS, waves=[wave], rules=Rules(**rules))
    store_key(home, key)
    return assignments(key)


def test_one_reviewer_gets_each_chart_once_in_drawn_order(tmp_path):
    assert read_all(desk_at(tmp_path), "a", "yes") == list(CHARTS)


def test_second_readings_come_among_first_ones_and_keep_their_role(tmp_path):
    desk = desk_at(tmp_path)
    revisions = {"a": desk.file("a", FIRST, {"answer": "yes"})}
    for chart in list(CHARTS)[1:20]:
        desk.file("a", Task(chart), {"answer": "yes"})
    dealt = read_all(desk, "b", "yes")
    again = [chart in list(CHARTS)[:20] for chart in dealt]
    assert sorted(dealt) == list(CHARTS)
    assert again not in (sorted(again), sorted(again, reverse=True))
    revisions["b"] = desk.history("b", FIRST, desk.queue())[-1].at
    for reviewer, revision in revisions.items():
        desk.file(reviewer, FIRST, {"answer": "unsure"}, revision)
    stored = all_readings(tmp_path)
    assert [each.role == Role.SECOND for each in stored[20:]] == [*again, False, True]


def test_reviewers_at_several_desks_share_no_chart(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: read_all(desk_at(tmp_path), f"reviewer{n}", "yes"), range(4)))
    # The last first reading can come after the others have found nothing left, so they look again.
    for n in range(4):
        read_all(desk_at(tmp_path), f"reviewer{n}", "yes")
    roles = sorted((each.person, each.role) for each in all_readings(tmp_path))
    assert roles == [(x, role) for x in CHARTS.values() for role in (Role.FIRST, Role.SECOND)]


def test_a_claim_is_kept_until_it_lapses_and_a_late_answer_still_counts(tmp_path):
    desk = desk_at(tmp_path)
    assert desk_at(tmp_path, claim_seconds=0).deal("a") == FIRST
    assert [desk.deal(name) for name in "bab"] == [FIRST, SECOND, FIRST]
    for reviewer in "ba":
        desk.file(reviewer, FIRST, {"answer": "no"})
    assert [each.role for each in all_readings(tmp_path)] == [Role.FIRST, Role.SECOND]


def test_the_draws_assignments_hold(tmp_path):
    assigned = shared_out(tmp_path)
    desk = desk_at(tmp_path)
    assert desk.deal("stranger") is None
    assert read_all(desk, "a", "no") == [chart for chart in CHARTS if "a" in assigned[chart]]
    for reviewer in "bcab":
        read_all(desk, reviewer, "no")
    readers = defaultdict(list)
    for reading in all_readings(tmp_path):
        readers[reading.person].append(reading.reviewer)
    for chart, names in assigned.items():
        assert set(readers[CHARTS[chart]][: len(names)]) == set(names)
    assert not desk.queue().due


def test_the_share_of_a_reviewer_who_is_away_goes_to_the_others(tmp_path):
    assigned = shared_out(tmp_path, away=["b", "c"])
    assert {("b",), ("c",)} <= set(assigned.values())
    assert read_all(desk_at(tmp_path), "a", "no") == list(CHARTS)


def test_after_a_stop_only_what_is_due_is_dealt(tmp_path):
    for chart in list(CHARTS)[:5]:
        desk_at(tmp_path).file("a", Task(chart), {"answer": "yes"})
    desk = desk_at(tmp_path, stopped=True)
    assert desk.deal("a") is None
    assert read_all(desk, "b", "yes") == list(CHARTS)[:5]


@pytest.mark.parametrize(
    ("rules", "able"),
    [({}, "c"), ({"adjudicate_own": True}, "abc"), ({"no_adjudication": ["c"]}, "")],
)
def test_who_adjudicates(tmp_path, rules, able):
    desk = disputed(tmp_path, **rules)
    assert "".join(x for x in "abc" if RULING in desk.tasks_for(x, desk.queue())) == able


def test_a_page_for_adjudicators_offers_nothing_else(tmp_path):
    disputed(tmp_path)
    assert read_all(desk_at(tmp_path, Role.ADJUDICATION), "c", "no") == [FIRST.chart]


def test_a_ruling_stays_one_when_a_reader_changes_their_answer(tmp_path):
    desk = disputed(tmp_path)
    assert desk.deal("c") == RULING
    desk.file("b", FIRST, {"answer": "yes"}, all_readings(tmp_path)[-1].at)
    desk.file("c", RULING, {"answer": "no"})
    chart = desk.queue().said_of(FIRST.chart).chart
    assert (chart.verdict, chart.adjudicated, list(chart.votes)) == (False, True, [True, True])


def test_no_adjudicator_overwrites_another_unasked(tmp_path):
    desk = disputed(tmp_path)
    desk.file("c", RULING, {"answer": "no"})
    with pytest.raises(Outdated):
        desk.file("d", RULING, {"answer": "yes"})


def test_an_outdated_save_is_refused_and_a_repeated_one_is_not(tmp_path):
    desk = desk_at(tmp_path)
    first = desk.file("a", FIRST, {"answer": "yes", "seconds": 5})
    second = desk.file("a", FIRST, {"answer": "yes", "notes": "Newer"}, first)
    assert desk.file("a", FIRST, {"answer": "yes", "notes": "Newer", "seconds": 9}, first) == second
    with pytest.raises(Outdated) as raised:
        desk.file("a", FIRST, {"answer": "no", "notes": ""}, first)
    assert raised.value.later == all_readings(tmp_path)[-1]
    assert [each.notes for each in all_readings(tmp_path)] == ["", "Newer"]


def test_a_note_without_an_answer_is_kept_and_the_chart_stays_open(tmp_path):
    desk = desk_at(tmp_path)
    desk.file("a", desk.deal("a"), {"answer": "", "notes": "So far"})
    assert (desk.deal("b"), desk.deal("a")) == (SECOND, FIRST)
    assert desk.history("a", FIRST, desk.queue())[-1].notes == "So far"


def test_a_list_is_read_once_and_apart_from_the_sample(tmp_path):
    listed = desk_at(tmp_path, role=Role.LISTED)
    assert read_all(listed, "a", "yes") == list(CHARTS)
    assert (listed.deal("b"), desk_at(tmp_path).queue().opinions) == (None, {})


def test_a_change_keeps_a_sheets_other_columns(tmp_path):
    sheet = Reading(person=CHARTS[FIRST.chart], reviewer="a", answer="no", extra={"ward": "4"})
    revision = add_readings(tmp_path, [sheet])
    desk_at(tmp_path).file("a", FIRST, {"answer": "yes"}, revision)
    assert [(x.answer, x.extra) for x in all_readings(tmp_path)[1:]] == [("yes", {"ward": "4"})]


def test_a_damaged_ledger_is_explained(tmp_path):
    (tmp_path / LEDGER).write_text("not a database" * 100)
    with pytest.raises(SystemFailure, match="may be deleted"):
        desk_at(tmp_path).deal("a")


@pytest.mark.parametrize("name", ["", " ", "..", "a\x00", "x" * 61])
def test_a_bad_name_is_refused(name):
    with pytest.raises(InputError, match="cannot name a reviewer"):
        checked_name(name)


def test_a_name_may_hold_any_letter_or_punctuation_and_has_a_file_of_its_own():
    names = checked_team(['"Reader, Jr.", a/b', "a?b", "देवी", "<R&D> #2"])
    assert names == ["Reader, Jr.", "a/b", "a?b", "देवी", "<R&D> #2"]
    stems = set(map(file_stem, names))
    assert len(stems) == 5 and not set("".join(stems)) & set('<>:"/\\|?*')
