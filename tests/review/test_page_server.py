"""What a real server lets in and out."""

import json
import re
from urllib.parse import urlsplit

import pytest

from omop_pu.core.errors import InputError
from omop_pu.review.app.server import LARGEST_REQUEST, serve
from omop_pu.review.app.signing_in import reset_passphrase
from omop_pu.review.profiles import Profile, Record, store_profile
from omop_pu.review.store import Reading, add_readings, all_readings
from tests.review.page_server import CHARTS, app_at, served
from tests.support.page_client import Visitor

ANSWER = json.dumps({"answer": "yes", "seconds": 3}).encode()
RECORDS = [
    Record(id="note:1", date="2018-01-01", kind="note", name="Intake; first", text="One"),
    Record(id="note:2", date="2018-01-01", kind="note", name="Intake; first", text="Two"),
]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("review")
    for person in CHARTS.values():
        store_profile(home, Profile(person=person, age=40, records=RECORDS))
    return home


@pytest.fixture(scope="module")
def address(home):
    with served(home) as (_, address):
        yield address


@pytest.fixture(scope="module")
def reviewer(address):
    return Visitor(address, "reviewer1")


@pytest.fixture
def chart(reviewer):
    return reviewer.asks("/next").path


@pytest.mark.parametrize(
    "headers",
    [
        {"Cookie": "none=0"},
        {"Host": "example.invalid", "Origin": "http://example.invalid"},
        {"Host": "localhost.example.invalid", "Origin": None},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
@pytest.mark.parametrize("body", [None, ANSWER])
def test_a_request_needs_the_token_and_the_pages_own_host_and_origin(
    reviewer, chart, headers, body
):
    assert reviewer.asks(f"{chart}?token=wr%C3%B6ng", body, **headers).status == 403


def test_a_tunnel_may_have_another_port_but_an_answer_needs_an_origin(reviewer, chart):
    tunnel = {"Host": "127.0.0.1:9000", "Origin": "http://127.0.0.1:9000"}
    assert reviewer.asks(chart, ANSWER, Origin=None).status == 403
    assert reviewer.asks(chart, ANSWER, **tunnel).status == 200


@pytest.mark.parametrize(
    ("path", "status"),
    [("/", 200), ("/static/page.css", 200), ("/sign-in?name=%3D", 400), ("/lead/", 403)],
)
def test_nothing_is_cached_or_loaded_from_elsewhere(reviewer, path, status):
    reply = reviewer.asks(path)
    assert (reply.status, reply.headers["Cache-Control"]) == (status, "no-store")
    assert reply.headers["Content-Security-Policy"].startswith("default-src 'none'")


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"answer": "maybe"}, "cannot be read"),
        ({"onset": "2018-02-30"}, "Write the onset as"),
        ({"onset": "3/4/18"}, "Write the onset as"),
        ({"onset": "2918"}, "in the future"),
        ({"onset": "1975-03"}, "before this person's birth"),
        ({"onset": "2020"}, "after the period"),
        ({"seconds": -1}, "cannot be read"),
        ({"role": "x"}, "cannot be read"),
    ],
)
def test_a_wrong_answer_is_not_stored(reviewer, chart, home, wrong, cause):
    before = all_readings(home)
    reply = reviewer.saves(chart, **{"answer": "yes"} | wrong)
    assert (reply.status, all_readings(home)) == (400, before)
    assert cause in reply.text


def test_ticked_records_are_stored_by_date_and_name(reviewer, chart, home):
    reviewer.saves(chart, "no", evidence=["note:2", "note:1"], onset="2020")
    cited = ("2018-01-01 Intake, first (no. 2)", "2018-01-01 Intake, first")
    assert all_readings(home)[-1].evidence == cited
    assert '"evidence": ["note:2", "note:1"]' in reviewer.asks(chart).html


def test_a_reviewer_cannot_open_anothers_answers(address, reviewer, chart, home):
    reviewer.saves(chart, "no", notes="My own thoughts")
    other = Visitor(address, "Zoë O'Brien-李, MD/PhD")
    assert "Zoë O'Brien-李, MD/PhD" in other.landed.text
    assert other.asks(chart).status == other.saves(chart, "yes").status == 403
    assert "My own thoughts" in reviewer.asks("/answers").text
    assert "My own thoughts" not in other.asks("/answers").text

    impostor = Visitor(address, " REVIEWER1", passphrase="a guess")
    assert "not the passphrase of reviewer1" in impostor.landed.text
    assert impostor.asks(chart).path == "/who"
    assert impostor.saves(chart, "yes").status == 403
    assert b"open sesame" not in (home / "page.sqlite").read_bytes()


def test_known_names_are_offered_and_a_slip_is_asked_about(address, reviewer):
    newcomer = Visitor(address)
    assert "reviewer1" in newcomer.landed.text
    assert "Did you mean reviewer1" in newcomer.asks("/sign-in?name=Reveiwer1").text
    assert "Did you mean" not in newcomer.asks("/sign-in?name=REVIEWER1").text
    assert "at least 4" in newcomer.submits("/sign-in", name="new", passphrase="abc").text


def test_a_reset_passphrase_signs_its_reviewer_out(address, home):
    forgetful = Visitor(address, "forgetful")
    reset_passphrase(home, "forgetful")
    assert forgetful.asks("/answers").path == "/who"
    assert Visitor(address, "forgetful", passphrase="another").landed.person


def test_a_huge_request_is_refused_unread(reviewer, chart):
    reply = reviewer.asks(chart, ANSWER, **{"Content-Length": str(LARGEST_REQUEST + 1)})
    assert reply.status == 413


def test_a_port_that_is_taken_is_explained(address, home):
    port = urlsplit(address).port
    with pytest.raises(InputError, match=f"Cannot listen on port {port}"):
        serve(app_at(home), home, port, print)


def test_the_counts_do_not_tell_a_second_reader_whether_they_agree(tmp_path):
    firsts = [Reading(person=each, reviewer="a", answer="yes") for each in CHARTS.values()]
    add_readings(tmp_path, firsts)
    with served(tmp_path) as (_, address):
        second = Visitor(address, "b")
        counts = []
        for says_yes in (True, False):
            second.reads_next(lambda person, answer=says_yes: answer)
            counts.append(re.findall(r"\d+", second.asks("/answers").text)[:4])
    assert counts == [["1", "39", "41", "39"], ["2", "38", "42", "38"]]
