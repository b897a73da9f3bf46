"""Who gets which chart, and what their answers are stored as."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from omop_pu.core.errors import InputError, SystemFailure
from omop_pu.review.app.desk import CLAIMS, reviewer_name
from omop_pu.review.consensus import waiting
from omop_pu.review.store import Reading, Role, add_readings, all_readings
from tests.review.page_server import CHARTS, desk_at

FIRST, SECOND, *_ = CHARTS


def read_all(desk, reviewer, answer):
    charts = []
    while chart := desk.deal(reviewer):
        desk.file(reviewer, chart, {"answer": answer})
        charts.append(chart)
    return charts


def test_one_reviewer_gets_each_chart_once_in_drawn_order(tmp_path):
    assert read_all(desk_at(tmp_path), "reviewer1", "yes") == list(CHARTS)


def test_second_readings_come_among_first_ones_and_keep_their_role(tmp_path):
    desk = desk_at(tmp_path)
    for chart in list(CHARTS)[:20]:
        desk.file("reviewer1", chart, {"answer": "yes"})
    dealt = read_all(desk, "reviewer2", "no")
    again = [chart in list(CHARTS)[:20] for chart in dealt]
    assert sorted(dealt) == list(CHARTS)
    assert again not in (sorted(again), sorted(again, reverse=True))
    for reviewer in ("reviewer1", "reviewer2"):
        desk.file(reviewer, FIRST, {"answer": "unsure"})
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
    assert desk_at(tmp_path, claim_seconds=0).deal("reviewer1") == FIRST
    assert [desk.deal(f"reviewer{n}") for n in (2, 1, 2)] == [FIRST, SECOND, FIRST]
    for reviewer in ("reviewer2", "reviewer1"):
        desk.file(reviewer, FIRST, {"answer": "no"})
    assert [each.role for each in all_readings(tmp_path)] == [Role.FIRST, Role.SECOND]


def test_an_adjudicator_gets_only_disputes(tmp_path):
    desk, judge = desk_at(tmp_path), desk_at(tmp_path, role=Role.ADJUDICATION)
    desk.file("reviewer1", SECOND, {"answer": "yes"})
    desk.file("reviewer2", SECOND, {"answer": "no"})
    assert read_all(judge, "reviewer1", "no") == [SECOND]
    assert all_readings(tmp_path)[-1].role == Role.ADJUDICATION
    assert SECOND not in waiting(CHARTS, desk.opinions())


def test_a_list_is_read_once_and_apart_from_the_sample(tmp_path):
    listed = desk_at(tmp_path, role=Role.LISTED)
    assert read_all(listed, "reviewer1", "yes") == list(CHARTS)
    assert (listed.deal("reviewer2"), desk_at(tmp_path).opinions()) == (None, {})


def test_a_change_keeps_a_sheets_other_columns(tmp_path):
    sheet = Reading(person=CHARTS[FIRST], reviewer="reviewer1", answer="no", extra={"ward": "4"})
    add_readings(tmp_path, [sheet])
    desk_at(tmp_path).file("reviewer1", FIRST, {"answer": "yes"})
    assert [(x.answer, x.extra) for x in all_readings(tmp_path)[1:]] == [("yes", {"ward": "4"})]


def test_damaged_claims_are_explained(tmp_path):
    (tmp_path / CLAIMS).write_text("not a database" * 100)
    with pytest.raises(SystemFailure, match="may be deleted"):
        desk_at(tmp_path).deal("reviewer1")


@pytest.mark.parametrize("name", ["", " ", "a/b", "..", "=1+1", "x" * 41])
def test_a_bad_name_is_refused(name):
    with pytest.raises(InputError, match="cannot name a reviewer"):
        reviewer_name(name)
