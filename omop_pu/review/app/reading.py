"""The reviewers' pages. None shows an estimate, a score, or why a chart was drawn."""

from collections.abc import Sequence
from typing import NamedTuple

from flask import Blueprint, abort, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from omop_pu.core.errors import OmopPuError
from omop_pu.review.app.desk import OFFERS, Desk, Outdated, Task
from omop_pu.review.app.given import LONGEST_NOTE, as_sent, read_given
from omop_pu.review.app.shelf import Shelf
from omop_pu.review.app.signing_in import signed_in
from omop_pu.review.profiles import Profile, read_profile
from omop_pu.review.queue import Queue
from omop_pu.review.store import Reading, Role
from omop_pu.tables.table import plain

NOT_YOURS = "This chart is not among yours. If it was, sign in again under your own name."


class Progress(NamedTuple):
    """Counts of readings. Any answer moves them alike, so they tell nothing of another's."""

    done: int
    left: int
    team_done: int
    team_left: int


def reading(desk: Desk, shelf: Shelf, only_reviewer: str | None) -> Blueprint:
    """Make the pages. With `only_reviewer`, nobody signs in and every answer is theirs."""
    pages = Blueprint("reading", __name__)

    @pages.before_request
    def know_the_reviewer() -> ResponseReturnValue | None:
        name = only_reviewer or signed_in(desk.home)
        if name is None and request.method == "POST":
            abort(403, "You are signed out. Sign in again in another tab.")
        if name is None:
            return redirect(url_for("signing_in.who"))
        g.name = name
        g.reviewer = plain(name)
        g.may_sign_out = only_reviewer is None
        return None

    def task_at(handle: str, queue: Queue) -> Task:
        return desk.task_of(g.reviewer, handle, queue) or abort(403, NOT_YOURS)

    @pages.get("/")
    def start() -> ResponseReturnValue:
        return redirect(url_for(".lists" if desk.role == Role.LISTED else ".deal"))

    @pages.get("/next")
    def deal() -> ResponseReturnValue:
        task = desk.deal(g.reviewer)
        if task is None:
            return redirect(url_for(".lists" if desk.role == Role.LISTED else ".answers", done=1))
        return redirect(url_for(".show", handle=task.handle(g.reviewer)))

    @pages.get("/answers")
    def answers() -> str:
        queue = desk.queue()
        waited_for = {name for chart in queue.due for name in queue.awaited(chart)}
        return render_template(
            "answers.html",
            own=desk.answered(g.reviewer, queue),
            progress=_progress(desk, queue),
            is_finished=not queue.due and (queue.stopped or not queue.key.margin),
            is_all_read=not queue.due,
            waited_for=sorted(queue.team[name] for name in waited_for - {g.reviewer}),
        )

    @pages.get("/lists")
    def lists() -> str:
        if desk.role != Role.LISTED:
            abort(404, "This page shows no list. Start it with --cases.")
        queue = desk.queue()
        own = desk.answered(g.reviewer, queue)
        rows = [
            {
                "task": Task(chart),
                "person": person,
                "listed": shelf.lists.get(person),
                "own": own.get(Task(chart)),
                "is_read": bool(queue.said_of(chart).everybody),
            }
            for chart, person in queue.charts.items()
        ]
        return render_template(
            "lists.html",
            rows=rows,
            held_back=len(shelf.lists.keys() - queue.charts.values()),
            progress=_progress(desk, queue),
        )

    @pages.get("/chart/<handle>")
    def show(handle: str) -> str:
        queue = desk.queue()
        task = task_at(handle, queue)
        person = queue.charts[task.chart]
        profile, trouble = _profile(shelf, person)
        history = desk.history(g.reviewer, task, queue)
        said = queue.said_of(task.chart)
        own = list(desk.answered(g.reviewer, queue))
        earlier_tasks = own[: own.index(task)] if task in own else own
        others = said.everybody if task.is_ruling else []
        others = [x for x in others if (x.reviewer, x.role) != (g.reviewer, Role.ADJUDICATION)]
        return render_template(
            "chart.html",
            task=task,
            person=person,
            dates=shelf.person_dates(person),
            profile=profile,
            trouble=trouble,
            given=_start_from(history, profile),
            replaced=_replaced_answer(history),
            previous=earlier_tasks[-1] if earlier_tasks else None,
            others=[(queue.team.get(x.reviewer), x, as_sent(x, profile)) for x in others],
            is_overruled=not task.is_ruling and task in own and said.adjudicated is not None,
            progress=_progress(desk, queue),
            longest_note=LONGEST_NOTE,
        )

    @pages.post("/chart/<handle>")
    def save(handle: str) -> ResponseReturnValue:
        queue = desk.queue()
        task = task_at(handle, queue)
        profile = read_profile(desk.home, queue.charts[task.chart])
        dates = shelf.person_dates(queue.charts[task.chart])
        given = read_given(request.get_data(), profile, shelf.period, dates)
        try:
            revision = desk.file(g.reviewer, task, given.as_stored(profile, dates), given.revision)
        except Outdated as outdated:
            return as_sent(outdated.later, profile), 409
        return {"revision": revision}

    return pages


def _progress(desk: Desk, queue: Queue) -> Progress:
    return Progress(
        done=len(desk.answered(g.reviewer, queue)),
        left=len(desk.tasks_for(g.reviewer, queue)),
        team_done=sum(len(queue.said_of(chart).everybody) for chart in queue.charts),
        team_left=sum(
            _readings_left(queue, chart)
            for chart, role in queue.due.items()
            if role in OFFERS[desk.role]
        ),
    )


def _readings_left(queue: Queue, chart: str) -> int:
    """Count a due chart's readings, but none that this reviewer's own answer has called for."""
    planned = len(queue.awaited(chart))
    has_read = g.reviewer in queue.said_of(chart).readers
    return planned if has_read else max(planned, 1)


def _profile(shelf: Shelf, person: str) -> tuple[Profile | None, str]:
    """Give a person's profile, or else the reason why it could not be read."""
    try:
        return shelf.profile(person), ""
    except OmopPuError as error:
        return None, str(error)


def _start_from(history: Sequence[Reading], profile: Profile | None) -> dict[str, object]:
    """Give what the form holds at first: the reviewer's own last save, if it is the last of all."""
    if not history:
        return {"revision": 0}
    if history[-1].reviewer != g.reviewer:
        # Another adjudicator has ruled meanwhile. Saving over that must be asked about.
        return {"revision": 0}
    answers = [each for each in history if each.answer]
    # A sheet's row with only a note erases no answer.
    last = answers[-1] if answers else history[-1]
    return as_sent(last, profile) | {"revision": history[-1].at}


def _replaced_answer(history: Sequence[Reading]) -> str | None:
    """Give the answer that the reviewer's present one took the place of, if any."""
    answers = [each.answer for each in history if each.answer and each.reviewer == g.reviewer]
    return next((each for each in reversed(answers) if each != answers[-1]), None)
