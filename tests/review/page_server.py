"""A real server of the reviewers' page in a process of its own, on made-up charts."""

import os
import subprocess
import sys
from contextlib import contextmanager
from datetime import date
from functools import partial
from pathlib import Path

from omop_pu.review.app.desk import Desk
from omop_pu.review.app.pages import pages
from omop_pu.review.app.server import serve
from omop_pu.review.app.shelf import Shelf
from omop_pu.review.consensus import OF_CHARTS, opinions_of
from omop_pu.review.key import read_key
from omop_pu.review.person_dates import PersonDates
from omop_pu.review.profiles import read_profile
from omop_pu.review.queue import Queue
from omop_pu.review.store import Role, all_readings
from omop_pu.study.model import Period

CHARTS = {f"chart-{n:02}": str(100 + n) for n in range(40)}


def desk_at(home, role=Role.FIRST, stopped=False, **changes):
    def queue():
        is_list = role == Role.LISTED
        opinions = opinions_of(all_readings(home), [role] if is_list else OF_CHARTS)
        return Queue(CHARTS, opinions, read_key(home), not is_list, stopped)

    return Desk(home, queue, role, **changes)


def app_at(home, role=Role.FIRST, dates=None):
    shelf = Shelf(
        partial(read_profile, home),
        str,
        "PTSD",
        "2018 to 2019",
        Period(start=date(2018, 1, 1), end=date(2019, 12, 31)),
        case_definition="Two notes agree.",
        terms=("PTSD", "post-traumatic stress"),
        person_dates=lambda _: dates,
    )
    return pages(desk_at(home, role), shelf)


@contextmanager
def started(*arguments):
    """Gives the process and the address that it printed, and kills it at the end."""
    command, pipe = [sys.executable, "-m", *map(str, arguments)], subprocess.PIPE
    root = Path(__file__).parents[2]
    env = {name: value for name, value in os.environ.items() if name != "OMOP_PU_DB"}
    with subprocess.Popen(
        command, stdout=pipe, stderr=pipe, text=True, cwd=root, env=env
    ) as process:
        try:
            line = process.stdout.readline()
            assert line, process.stderr.read()
            yield process, line.split()[-1]
        finally:
            process.kill()


def served(home, port=0, role=Role.FIRST, dates=()):
    return started("tests.review.page_server", home, port, role, *dates)


if __name__ == "__main__":
    home, port, role, *days = sys.argv[1:]
    dates = PersonDates(*map(date.fromisoformat, days)) if days else None
    app = app_at(Path(home), Role(role), dates)
    serve(app, Path(home), int(port), lambda found: print(found.reviewers, flush=True))
