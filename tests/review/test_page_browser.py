"""The reviewers' page in real headless Chromium, against real servers."""

import re

import pytest

from omop_pu.review.profiles import Profile, Record, store_profile
from omop_pu.review.store import Role, all_readings
from tests.report.test_browser import browser as browser
from tests.review.in_a_browser import browsers, click, person, press, pressed, sign_in
from tests.review.page_server import CHARTS, desk_at, served

MARKUP = "</script><!-- <img src=x> <a>link</a>"
TYPE_AT_ONCE = """keys => keys.forEach(
  key => document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true})))"""
FILLER = "Slept badly. " * 40
SCREENS = FILLER.join([*["PTSD screen negative. "] * 5, "PTSD confirmed. ", "PTSD leaflet. "])
RECORDS = [
    Record(id="note:1", date="2018-01-01", kind="note", name="Intake",
           text=f"{FILLER}Post traumatic\nSTRESS, ptsd; not PTSDX. {MARKUP}"),
    Record(id="drug:1", date="2018-02-02", kind="drug", name="Prazosin", relevant=True),
    Record(id="note:2", date="2019-01-01", kind="note", name=MARKUP, text="A sprained ankle."),
    *(Record(id=f"visit:{n}", date="2017-01-01", kind="visit", name="Clinic") for n in range(150)),
]  # fmt: skip


@pytest.fixture
def home(tmp_path):
    for each in list(CHARTS.values())[:3]:
        store_profile(tmp_path, Profile(person=each, age=40, sex="female", records=RECORDS))
    return tmp_path


@pytest.fixture
def enter(browser):
    with browsers(browser) as new_tab:
        yield lambda address, name: sign_in(new_tab(), address, name)


def last(home, *fields):
    return tuple(getattr(all_readings(home)[-1], name) for name in fields)


def saved(page, answer):
    page.wait_for_selector(f"#status:text-is('Saved: {answer}')")


def test_a_chart_is_read_answered_and_changed_by_keyboard(home, enter):
    with served(home) as (_, address):
        page = enter(address, " Reviewer1")
        marks = page.locator("#mentions mark").all_text_contents()
        assert marks == ["Post traumatic\nSTRESS", "ptsd"]
        assert MARKUP in page.inner_text("#mentions")
        assert "Records after 2019-12-31" in page.inner_text("article")
        assert not page.locator("#all .record").first.is_visible()
        press(page, "Enter")
        assert "Give an answer first" in page.inner_text("#status")
        press(page, "j e")
        assert page.inner_text("#mentions").count("Slept badly") == 40
        press(page, "x j x d . y 3 f . t n o Escape / a n k l Enter")
        assert page.locator("#ticked span").all_inner_texts() == [
            "2018-01-01 Intake",
            "2018-02-02 Prazosin",
        ]
        assert page.locator(".record:visible").count() == 1
        assert page.locator("img, b").count() == 0
        page.set_viewport_size({"width": 320, "height": 640})
        assert page.evaluate("document.documentElement.scrollWidth") == 320
        with page.expect_navigation():  # The second key is too early for the next chart.
            page.evaluate(TYPE_AT_ONCE, ["Enter", "1"])
        first = all_readings(home)[-1]
        assert first.seconds > 0
        assert first.model_dump(exclude={"at", "seconds"}, exclude_defaults=True) == {
            "person": "100", "reviewer": "reviewer1", "answer": "yes", "certainty": "high",
            "onset": "2018-02-02", "evidence": ("2018-01-01 Intake", "2018-02-02 Prazosin"),
            "notes": "no", "seen": "chart", "source": "page",
        }  # fmt: skip
        assert (person(page), pressed(page)) == ("101", ["chart"])
        press(page, "b", leaves=True)
        press(page, "n . Tab Enter")
        assert page.inner_text("#replaced") == "You changed this answer from yes."
        press(page, "l", leaves=True)
        assert page.locator("td").all_inner_texts()[:3] == ["100", "no", "high"]
        changed = all_readings(home)[-1]
        assert (changed.evidence, changed.seconds >= first.seconds) == (first.evidence, True)


def test_no_answer_changes_by_accident(home, enter):
    with served(home) as (_, address):
        page = enter(address, "reviewer1")
        for word, delay in (("prazosin", 0), ("Anxiety", 250), ("nightmares", 80), ("alcohol", 80)):
            page.keyboard.type(word, delay=delay)
            assert page.input_value("#search") == word
            press(page, "Enter")
        page.fill("#search", "")
        press(page, "Escape r .")
        assert (all_readings(home), pressed(page)) == ([], ["profile"])

        click(page, "Yes")
        saved(page, "yes")
        press(page, "ArrowDown ArrowRight ArrowDown")
        page.wait_for_function("() => scrollY > 0")
        press(page, "n Enter")
        assert "from yes to no?" in page.inner_text("dialog[open]")
        press(page, "Enter")
        click(page, "Unsure")
        press(page, "c . o d e . Escape a . c . u . t . e . Space")
        assert [each.answer for each in all_readings(home)] == ["yes"]
        click(page, "No")
        click(page, "Change to no")
        saved(page, "no")
        page.reload()
        assert page.inner_text("#replaced") == "You changed this answer from yes."


def test_a_note_is_saved_as_it_is_typed_and_a_stale_tab_erases_nothing(home, enter):
    with served(home) as (_, address):
        page = enter(address, "reviewer1")
        stale = page.context.new_page()
        stale.goto(page.url)
        page.get_by_label("Note").press_sequentially("Newer")
        page.wait_for_selector("#status:has-text('no answer yet')")
        assert last(home, "answer", "notes") == ("", "Newer")
        click(page, "Yes")
        saved(page, "yes")

        click(stale, "No")
        assert "answer is: yes.\nIts note: Newer" in stale.inner_text("dialog[open]")
        press(stale, "Enter", leaves=True)
        saved(stale, "yes")
        assert last(home, "answer", "notes") == ("yes", "Newer")

        stale.get_by_label("Note").fill("Newest")
        saved(stale, "yes")
        click(page, "High")
        page.locator("dialog[open] [value=change]").click()
        saved(page, "yes")
        assert last(home, "certainty", "notes") == ("high", "Newest\nNewer")


def test_a_note_survives_the_closing_of_its_tab(home, enter):
    with served(home) as (_, address):
        page = enter(address, "reviewer1")
        other = page.context.new_page()
        page.on("dialog", lambda dialog: dialog.accept())
        page.get_by_label("Note").press_sequentially("Last words")
        with page.expect_event("close"):
            page.close(run_before_unload=True)
        other.wait_for_timeout(2000)
        assert last(home, "notes") == ("Last words",)


def test_an_excerpt_says_what_it_hides_and_shows_every_searched_word(home, enter):
    screens = Record(id="note:3", date="2019-02-02", kind="note", name="Summary", text=SCREENS)
    store_profile(home, Profile(person="100", records=[*RECORDS, screens]))
    with served(home) as (_, address):
        page = enter(address, "reviewer1")
        shown = page.inner_text("#mentions")
        assert "confirmed" not in shown and "3 more passages mention the condition" in shown
        page.fill("#search", "confirmed summ")
        assert "PTSD confirmed" in page.inner_text("#all")
        assert page.locator("#all .record").count() == 1
        page.fill("#search", "ankle prazosin")
        assert "0 with all the words, then 2 with some" in page.inner_text("#all summary")
        page.fill("#search", '"ankle sprained"')
        assert "0 found" in page.inner_text("#all summary")


def test_two_reviewers_read_blind_and_an_adjudicator_sees_both(home, enter):
    with served(home) as (_, address), served(home) as (_, other_address):
        one = enter(address, "reviewer1")
        two = enter(other_address, "reviewer2")
        assert (person(one), person(two)) == ("100", "101")
        unread = one.inner_html("main")
        press(one, "j x . y . t w h y Control+Enter", leaves=True)
        three = enter(address, "reviewer3")
        while person(three) != "100":
            if person(three) != "102":
                assert "No profile is stored" in three.inner_text("main")
                assert pressed(three) == []
            press(three, "a Enter", leaves=True)
        assert three.inner_html("main") == unread
        press(three, "n Enter", leaves=True)
    with served(home, role=Role.ADJUDICATION) as (_, address):
        judge = enter(address, "reviewer4")
        yes, no = judge.locator(".reading").all_inner_texts()
        assert re.search(r"reviewer1: yes.*why.*Intake", yes, re.S) and "reviewer3: no" in no
        press(judge, "y Enter", leaves=True)
        assert judge.inner_text("h1") == "No chart waits for you now"
    found = desk_at(home).queue().opinions["100"]
    assert [each.role for each in found.everybody] == [Role.FIRST, Role.SECOND, Role.ADJUDICATION]


@pytest.mark.parametrize("in_the_same_tab", [True, False])
def test_a_killed_server_loses_nothing(home, enter, in_the_same_tab):
    with served(home) as (server, address):
        page = enter(address, "reviewer1")
        press(page, "y . t k e p t")
        page.on("dialog", lambda dialog: dialog.accept())
        page.reload()
        saved(page, "yes")
        server.kill()
        assert server.communicate() == ("", "")
        assert last(home, "answer", "notes") == ("yes", "kept")
    press(page, "n . Tab Enter . t End ! Control+Enter")
    assert "Not saved" in page.wait_for_selector(".failed").inner_text()
    with served(home) as (_, address):
        tab = page if in_the_same_tab else page.context.new_page()
        tab.goto(address)
        assert person(tab) == "101"
        page.wait_for_selector(".saved")
    assert last(home, "person", "answer", "notes") == ("100", "no", "kept!")


def test_with_follow_up_a_yes_goes_no_further_without_its_onset(home, enter):
    with served(home, dates=("2018-02-01", "2018-02-02", "2019-02-01")) as (_, address):
        page = enter(address, "reviewer1")
        assert "2018-02-02 to 2019-02-01" in page.inner_text("article")
        press(page, "y")
        page.wait_for_selector("#status:has-text('A yes needs its onset')")
        press(page, "Enter")
        assert page.evaluate("document.activeElement.name") == "onset"
        assert not all_readings(home)
        page.click("[data-onset=earlier]")
        saved(page, "yes")
        assert last(home, "person", "onset", "outside") == ("100", "earlier", "before")
        with page.expect_navigation():
            page.click("#next")

        press(page, "y . o .")
        page.keyboard.type("2018-06")
        with page.expect_navigation():
            page.click("#next")
        assert last(home, "person", "onset", "outside") == ("101", "2018-06", "")
