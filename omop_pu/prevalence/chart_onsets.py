"""Settles for each chart with a yes whether it shows a new case, and on which day it began.

An onset may be a day, a month, a year or unknown. A day is drawn from those that it, the yes and
any first code allow. Where it is unknown, the case is new as often as the dated cases with the same
coded status are.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from omop_pu.estimation.inputs import Flags, Integers
from omop_pu.incidence.time_at_risk import TimeAtRisk
from omop_pu.prevalence.charts import Chart, Charts
from omop_pu.tables.onsets import onset_days

EARLIER = 0


def with_onsets(charts: Charts, persons: pd.DataFrame, seed: int) -> Charts:
    """Give each chart with a yes its `onset_day`, and the verdict that follows from that."""
    places = [place for place, chart in enumerate(charts.charts) if chart.onset is not None]
    if not places:
        return charts
    cases = persons.iloc[charts.sample.rows[places]]
    times = TimeAtRisk.of(cases)
    allowed = np.array([onset_days(charts.charts[place].onset or "") for place in places])
    first, last = allowed.T - times.start + 1
    is_unknown = np.isinf(last)
    is_open = (first < 1) & (last >= 1)
    # A yes puts the onset no later than the end of the time at risk, and a code no later than it.
    latest = times.days_at_risk(times.coded)
    last = np.where(first <= latest, np.minimum(last, latest), last)
    last = np.where(first <= times.days, np.minimum(last, times.days), last)

    # A stream for each chart, so that a further answer changes no other chart's lot.
    lots = np.array([np.random.default_rng([seed, 17, place]).random() for place in places])
    days = np.zeros(len(places), dtype=np.int64)
    is_dated = np.isfinite(first)
    width = last[is_dated] - first[is_dated] + 1
    days[is_dated] = np.floor(first[is_dated] + lots[is_dated] * width).clip(EARLIER)
    is_new = (days > EARLIER) & (days <= times.days)
    coded = cases["coded"].to_numpy(dtype=bool)
    is_new[is_unknown] = (lots < _new_shares(is_new, coded, ~is_unknown))[is_unknown]

    settled = list(charts.charts)
    for number, place in enumerate(places):
        day = None if is_unknown[number] and is_new[number] else int(days[number])
        settled[place] = _as_settled(settled[place], bool(is_new[number]), day)
    return replace(charts, charts=settled, undated=float(is_open.mean()))


def _new_shares(is_new: Flags, coded: Flags, is_known: Flags) -> np.ndarray:
    """Give each case the share of new cases among the dated ones with its coded status."""
    sides: Integers = coded[is_known].astype(np.int64)
    new = np.bincount(sides, is_new[is_known], 2)
    return ((new + 0.5) / (np.bincount(sides, minlength=2) + 1))[coded.astype(np.int64)]


def _as_settled(chart: Chart, is_new: bool, day: int | None) -> Chart:
    """The readers who gave the verdict that stands meant this onset, so their votes follow it."""
    votes: Sequence[bool] = [is_new if vote == chart.verdict else vote for vote in chart.votes]
    return chart._replace(verdict=is_new, votes=votes, onset_day=day)
