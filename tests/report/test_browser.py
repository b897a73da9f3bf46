"""The report in real headless Chromium."""

import shutil

import pytest

from tests.conftest import unavailable
from tests.report import stored_results as s

PHONE, A4_TEXT = 390, 672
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


@pytest.mark.parametrize("case", [s.caution, s.not_estimable, s.rare, s.crowded])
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
        assert found["smallest"] >= 10.5
    page.close()
    assert (requests, errors) == ([path.as_uri()], [])
