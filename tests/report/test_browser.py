"""The report in real headless Chromium."""

import re
import shutil
from io import BytesIO

import pytest
from PIL import Image

from tests.conftest import unavailable
from tests.report import stored_results as s

PHONE, A4_TEXT, A4_HEIGHT, SCREEN = 320, 672, 1001, 900
MEASURE = """() => {
  const texts = [...document.querySelectorAll('svg text')];
  const outside = text => {
    const own = text.getBoundingClientRect(), frame = text.closest('svg').getBoundingClientRect();
    return own.left < frame.left - 1 || own.right > frame.right + 1
        || own.top < frame.top - 2 || own.bottom > frame.bottom + 2;
  };
  const size = text => parseFloat(getComputedStyle(text).fontSize)
      * Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b);
  return {
    width: document.documentElement.scrollWidth,
    clipped: texts.filter(outside).map(text => text.textContent),
    smallest: Math.min(...texts.map(size)),
    scripts: document.scripts.length,
  };
}"""


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        unavailable("Chromium is not installed")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        unavailable("Playwright is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.mark.parametrize("case", [s.caution, s.not_estimable, s.rare, s.crowded, s.for_a_paper])
def test_the_report_loads_nothing_and_fits_a_phone_and_a_page(browser, case, tmp_path):
    path = tmp_path / "report.html"
    path.write_text(s.rendered(case)["report.html"], encoding="utf-8")
    requests, errors = [], []
    page = browser.new_page(offline=True)
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(path.as_uri())
    for media, width in (("screen", PHONE), ("print", A4_TEXT)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 844})
        found = page.evaluate(MEASURE)
        assert (found["width"], found["clipped"], found["scripts"]) == (width, [], 0), media
        assert found["smallest"] >= (9.5 if media == "screen" else 10.5)
    page.close()
    assert (requests, errors) == ([path.as_uri()], [])


@pytest.fixture
def mailed(browser, tmp_path):
    """The page, opened from a folder that holds no other file."""
    path = tmp_path / "report.html"
    path.write_text(s.rendered(s.for_a_paper)["report.html"], encoding="utf-8")
    page = browser.new_page(offline=True, viewport={"width": 1280, "height": SCREEN})
    page.goto(path.as_uri())
    yield page
    page.close()


def test_the_answer_is_on_the_first_screen_and_the_contents_reach_every_section(mailed):
    verdict = mailed.locator(".verdict").bounding_box()
    assert verdict["y"] + verdict["height"] < SCREEN / 2
    assert mailed.locator("#appendix").bounding_box()["y"] < 4.5 * SCREEN
    listed = mailed.eval_on_selector_all("nav a", "all => all.map(a => a.hash.slice(1))")
    assert listed == mailed.eval_on_selector_all("h2", "all => all.map(h => h.id)")


def test_a_click_saves_each_kind_of_file(mailed):
    files = s.rendered(s.for_a_paper)
    for path in ("characteristics.csv", "methods.txt", "figures/flow.svg", "figures/flow.png"):
        with mailed.expect_download() as started:
            mailed.get_by_role("link", name=(name := path.rpartition("/")[2])).click()
        saved, content = started.value.path().read_bytes(), files[path]
        assert started.value.suggested_filename == name
        assert saved == (content.encode() if isinstance(content, str) else content)
    assert Image.open(BytesIO(saved)).info["dpi"] == pytest.approx((300, 300), abs=0.01)


def test_a_copied_table_is_cells(mailed):
    copied = mailed.locator("table.characteristics").evaluate(
        "table => { getSelection().selectAllChildren(table); return getSelection().toString(); }"
    )
    [female] = [line.split("\t") for line in copied.splitlines() if line.startswith("Female")]
    assert len(female) == 6
    assert re.fullmatch(r"\d+ \(\d+\.\d%\)", female[1])


def test_in_print_every_table_and_figure_fits_a_sheet_and_may_not_be_split(mailed):
    mailed.emulate_media(media="print")
    mailed.set_viewport_size({"width": A4_TEXT, "height": A4_HEIGHT})
    blocks = mailed.eval_on_selector_all(
        ".table, figure", "all => all.map(x => [x.offsetHeight, getComputedStyle(x).breakInside])"
    )
    assert len(blocks) > 20
    assert all(0 < height < A4_HEIGHT and rule == "avoid" for height, rule in blocks)
    assert mailed.locator("details").count() == 0
