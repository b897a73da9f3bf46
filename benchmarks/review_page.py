"""How long the reviewers' page takes to open and to search a chart, in headless Chromium."""

import random
import shutil
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from statistics import median
from tempfile import TemporaryDirectory
from threading import Thread

from benchmarks.pages import benchmark_parser, markdown_table, publish
from omop_pu.review.app.desk import Desk
from omop_pu.review.app.pages import pages
from omop_pu.review.app.server import Addresses, serve
from omop_pu.review.app.shelf import Shelf
from omop_pu.review.consensus import opinions_of
from omop_pu.review.profiles import Profile, Record, read_profile, store_profile
from omop_pu.review.queue import Queue
from omop_pu.review.store import Reading, add_readings, all_readings
from omop_pu.study.model import Period

SIZES = ((200, 5), (20_000, 500))
REPEATS, ANSWERED, NOTE_WORDS = 9, 1000, 600
WORDS = ("patient", "reports", "poor", "sleep", "denies", "pain", "plan", "review", "in", "clinic")
# Milliseconds from the first request, or from the key, until the next frame has been drawn.
DRAWN = "await new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
OPENED = f"async () => {{ {DRAWN}; return performance.now(); }}"
SEARCHED = f"""async () => {{
  const start = performance.now(), search = document.getElementById("search");
  search.value = "sleep";
  search.dispatchEvent(new Event("input"));
  {DRAWN};
  return performance.now() - start;
}}"""


def made_up_profile(records: int, notes: int) -> Profile:
    """A tenth of the records bear on the condition, and a fifth of the notes hold a term."""
    chance, rows = random.Random(0), []
    for n in range(records + notes):
        day = str(date(2010, 1, 1) + timedelta(chance.randrange(3650)))
        row = Record(id=f"record:{n}", date=day, kind="result", name=f"Analyte {n % 700} in serum")
        if n < records:
            row.detail, row.relevant = "5.4 mmol/L (3.5 to 5.1)", n % 10 == 0
        else:
            words = [*chance.choices(WORDS, k=NOTE_WORDS), "PTSD" * (n % 5 == 0)]
            row.kind, row.text = "note", " ".join(words)
        rows.append(row)
    return Profile(person=str(ANSWERED), age=50, sex="female", records=rows)


def measure(home: Path) -> list[list[str]]:
    from playwright.sync_api import sync_playwright

    charts = {f"chart-{n}": str(n) for n in range(ANSWERED + 1)}
    earlier = (Reading(person=str(n), reviewer="reviewer1", answer="no") for n in range(ANSWERED))
    add_readings(home, earlier)
    desk = Desk(home, lambda: Queue(charts, opinions_of(all_readings(home))))
    terms = ("PTSD", "post-traumatic stress")
    period = Period(start=date(2018, 1, 1), end=date(2019, 12, 31))
    shelf = Shelf(partial(read_profile, home), str, "PTSD", "2018", period, terms=terms)
    addresses: SimpleQueue[Addresses] = SimpleQueue()
    app = pages(desk, shelf, "reviewer1")
    Thread(target=serve, args=(app, home, 0, addresses.put), daemon=True).start()
    address = addresses.get(timeout=30).reviewers
    rows = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(address)
        following = page.evaluate("document.getElementById('next').href")
        for records, notes in SIZES:
            store_profile(home, made_up_profile(records, notes))
            opened, searched = [], []
            for _ in range(REPEATS):
                page.goto(following)
                opened.append(page.evaluate(OPENED))
                searched.append(page.evaluate(SEARCHED))
            times = (median(opened), max(opened), median(searched))
            rows.append(
                [f"{records:,} records, {notes} notes", *(f"{x / 1000:.2f}" for x in times)]
            )
    return rows


def main() -> None:
    arguments = benchmark_parser(__doc__).parse_args()
    with TemporaryDirectory() as home:
        rows = measure(Path(home))
    headings = ["Chart", "Opens, median s", "Opens, slowest s", "Search, median s"]
    publish("review_page", {"page_times": markdown_table(headings, rows)}, arguments.update_docs)


if __name__ == "__main__":
    main()
