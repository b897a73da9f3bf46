"""How far a review has come, how precise it is, and what to read next."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import median

import numpy as np

from omop_pu.prevalence.charts import ENOUGH_TO_STOP, margin_at_worst
from omop_pu.results.classes import Count, Figure, Free, Value
from omop_pu.results.estimate import Estimate
from omop_pu.results.models import ChartReview
from omop_pu.review.consensus import OF_CHARTS, opinions_of
from omop_pu.review.drawing import SMALLEST_WAVE
from omop_pu.review.model.summary import ModelStatus, model_status
from omop_pu.review.queue import Queue
from omop_pu.review.store import Reading, Role, standing
from omop_pu.review.verdicts import OF_VERDICTS, Verdicts

READINGS = (Role.FIRST, Role.SECOND, Role.ADJUDICATION)
FEWEST_VERDICTS = 600
"""Twice the charts that people usually read."""


class Reviewer(Value):
    charts: Count
    adjudicated: Count = 0
    """Of those charts."""
    minutes: Figure
    """The median for a chart, if the answers were timed."""


class ReviewStatus(Value):
    """The state of a chart review, with every answer that is stored.

    Attributes
    ----------
    drawn, answered : int
        The charts, and those for which a yes or a no stands.
    waiting : dict of str to int
        The first readings, second readings and adjudications that are due. No first reading is
        due once the wanted margin is reached.
    unavailable : int
        The charts that could not be had, or that an adjudicator could not decide.
    left_out : int
        The charts that were read, and whose persons are no longer in the run.
    not_drawn : int
        The persons who have an answer without having been drawn.
    unused : int
        The persons with a verdict who are not in the run's population, or not in its sample.
    signals : dict of str to int
        For each signal that imported verdicts make, the persons who have a yes or a no in it.
    tested : int
        The persons who have a yes or a no in the verdicts that were declared a test.
    model : ModelStatus or None
        A language model's reading, if charts were drawn for one.
    reviewers : dict of str to Reviewer
        Each one's number of `charts`, how many of those they `adjudicated`, and their median
        `minutes` for one.
    agreement, kappa : float or None
        Among the charts that were read twice.
    prevalence : Estimate or None
        The corrected prevalence with these answers.
    of_new_cases : bool
        Whether that is the share of the persons who are new cases, in a study with follow-up.
    margin, wanted_margin : float or None
        Half the width of its interval, as it is and as it is wanted.
    more_charts : int or None
        About how many more answers the wanted margin needs, if it is not reached.
    may_stop : bool
        Whether the wanted margin is reached, and no reading is due.
    is_reported : bool
        Whether the report has these answers.
    next_step : str
        What to do now.
    """

    drawn: Free[int]
    answered: Count
    waiting: Free[dict[str, int]]
    unavailable: Count = 0
    left_out: Count = 0
    not_drawn: Count
    unused: Count = 0
    signals: dict[str, Count]
    tested: Count
    model: ModelStatus | None = None
    reviewers: dict[str, Reviewer]
    agreement: Figure = None
    kappa: Figure = None
    prevalence: Estimate | None = None
    of_new_cases: bool = False
    margin: Figure = None
    wanted_margin: Free[float | None] = None
    more_charts: Free[int | None] = None
    may_stop: Free[bool] = False
    is_reported: Free[bool] = False
    next_step: Free[str] = ""


def status_of(
    queue: Queue,
    readings: Sequence[Reading],
    verdicts: Verdicts,
    current: ChartReview | None,
    reported: ChartReview | None,
) -> ReviewStatus:
    """Sum a review up. `current` rests on all the answers, and `reported` is the report's."""
    said = [queue.said_of(chart) for chart in queue.charts]
    answered = sum(each.verdict is not None for each in said)
    due = Counter(queue.due.values())
    drawn = set(queue.charts.values())
    prevalence = current.prevalence if current else None
    wanted = queue.key.margin
    status = ReviewStatus(
        drawn=len(queue.charts),
        answered=answered,
        waiting={role.value: due[role] for role in READINGS},
        unavailable=sum(each.chart.unavailable for each in said),
        left_out=len(queue.opinions.keys() - drawn),
        not_drawn=len(opinions_of(readings, OF_VERDICTS).keys() - drawn),
        unused=verdicts.unused,
        signals={name: np.isfinite(values).sum() for name, values in verdicts.signals.items()},
        tested=0 if verdicts.test is None else np.isfinite(verdicts.test).sum(),
        model=model_status(queue, verdicts.of_model, verdicts.for_model),
        reviewers=_reviewers(queue, readings),
        agreement=current.agreement if current else None,
        kappa=current.kappa if current else None,
        prevalence=prevalence,
        of_new_cases=bool(current and current.of_new_cases),
        margin=prevalence.margin if prevalence else None,
        wanted_margin=wanted,
        more_charts=None if queue.stopped else _more_charts(answered, prevalence, wanted),
        may_stop=queue.stopped and not due,
        is_reported=current is not None and current == reported,
    )
    return status.model_copy(update={"next_step": _next_step(status)})


def _reviewers(queue: Queue, readings: Sequence[Reading]) -> dict[str, Reviewer]:
    charts: Counter[str] = Counter()
    rulings: Counter[str] = Counter()
    for said in map(queue.said_of, queue.charts):
        charts.update({each.reviewer for each in said.everybody})
        rulings.update({each.reviewer for each in said.adjudications})
    # Each save holds the running total, so the last one counts.
    seconds = {}
    for each in standing(readings):
        if each.seconds and each.answer and each.role in OF_CHARTS:
            seconds[each.reviewer, each.person, each.role == Role.ADJUDICATION] = each.seconds
    minutes = defaultdict(list)
    for (reviewer, _, _), total in seconds.items():
        minutes[reviewer].append(total / 60)
    return {
        name: Reviewer(
            charts=count,
            adjudicated=rulings[name],
            minutes=median(minutes[name]) if minutes[name] else None,
        )
        for name, count in sorted(charts.items())
    }


def _more_charts(answered: int, prevalence: Estimate | None, wanted: float | None) -> int | None:
    """Tell how many more answers a margin needs. It shrinks with the root of their number."""
    if not (prevalence and wanted):
        return None
    needed = answered * (margin_at_worst(prevalence) / wanted) ** 2
    return int(round(max(needed - answered, ENOUGH_TO_STOP - answered, SMALLEST_WAVE), -1))


def _next_step(status: ReviewStatus) -> str:
    first, second, disputed = status.waiting.values()
    more = status.more_charts
    last = "The report has every answer." if status.is_reported else "Run `review estimate`."
    for_the_model = status.model.waiting if status.model else 0
    if for_the_model and not (first or second or disputed or status.may_stop):
        return f"Get the model's verdicts with `review read`: {for_the_model:,} charts wait."
    if not status.drawn:
        return _before_the_draw(status.model)
    if first:
        step = f"Go on with the first readings, in their order: {first:,} to go."
        return f"{step} About {more:,} more should reach the wanted margin." if more else step
    if second:
        return f"Have another reviewer do the second readings: {second:,} to go."
    if disputed:
        return f"Adjudicate the disagreements: {disputed:,} to go."
    if status.may_stop:
        return f"Stop reading, since the wanted margin is reached. {last}"
    if more:
        return f"Draw about {more:,} more charts with `review sample`, to reach the margin."
    return f"Every chart is read. {last}"


def _before_the_draw(model: ModelStatus | None) -> str:
    if model and (model.yes or 0) + (model.no or 0) < FEWEST_VERDICTS:
        return (
            "So few verdicts gain little. If they look right, have the model read several "
            "thousand charts before you draw people's with `review sample`."
        )
    return "Draw charts with `review sample`."
