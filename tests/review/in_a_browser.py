"""A reviewer's steps in a real browser."""

from contextlib import contextmanager
from urllib.parse import urlsplit

PAUSE_MS = 600
"""Letters that are further apart than this are no word."""


@contextmanager
def browsers(browser):
    """Gives a maker of separate browsers' tabs. No script may fail, or reach another host."""
    contexts = []
    errors = []
    hosts = set()

    def new_tab():
        contexts.append(context := browser.new_context())
        context.on("weberror", lambda error: errors.append(error.error))
        context.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
        context.set_default_timeout(60_000)
        return context.new_page()

    yield new_tab
    for context in contexts:
        context.close()
    assert (errors, hosts) == ([], {"127.0.0.1"})


def sign_in(page, address, name):
    page.goto(address)
    page.get_by_label("Your name").fill(name)
    press(page, "Enter", leaves=True)
    page.get_by_label("Passphrase").fill("open sesame")
    press(page, "Enter", leaves=True)
    return page


def press(page, keys, leaves=False):
    """Presses keys in a row. A dot is a pause."""
    *first, last = keys.split()
    for key in first:
        _press(page, key)
    if not leaves:
        return _press(page, last)
    with page.expect_navigation():
        return _press(page, last)


def _press(page, key):
    return page.wait_for_timeout(PAUSE_MS) if key == "." else page.keyboard.press(key)


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def person(page):
    words = page.inner_text("h1").split()
    return words[1] if words[0] == "Person" else None


def pressed(page):
    return [each.get_attribute("value") for each in page.locator("[aria-pressed=true]").all()]
