"""The uncoded who are most likely to be cases, the coded who are least, and what lists yield."""

from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import Field, InstanceOf

from omop_pu.estimation.inputs import Floats, Integers
from omop_pu.prevalence.breakdown import Breakdown, summary
from omop_pu.results.classes import Count, Figure, Free, Private, Value
from omop_pu.results.estimate import Estimate
from omop_pu.results.models import Basis

LENGTHS = (10, 25, 50, 100, 250, 500, 1000, 2500, 5000)


class Yield(Value):
    length: Free[int]
    expected: Estimate | None
    """The share of the list's first persons whose code, or lack of one, is wrong."""
    read: Count
    confirmed: Count
    """Those of them who have an answer, and those whose answer bears the list out."""


class MakeUp(Value):
    factor: Free[str]
    level: Free[str]
    listed: Count
    sought: Figure
    """The level's estimated share of all whose code, or lack of one, is wrong."""


class CaseList(Value):
    """Persons to review. It is no diagnosis.

    Attributes
    ----------
    path : pathlib.Path
        The list, under private/.
    basis : {"records", "reference", "review"}
        What the expected yields rest on.
    yields : list of Yield
        For each `length`, the `expected` share of finds, and how many were `read` and `confirmed`.
    make_up : list of MakeUp
        For each group, its `listed` persons, and its share of all who are `sought`.
    of_new_cases : bool
        Whether the run has follow-up, so that an earlier case counts as none.
    persons : pandas.DataFrame
        What `to_frame` gives.
    """

    path: Free[Path]
    basis: Free[Basis]
    yields: list[Yield]
    make_up: list[MakeUp]
    of_new_cases: Free[bool] = False
    persons: Private[InstanceOf[pd.DataFrame]] = Field(exclude=True)

    def to_frame(self) -> pd.DataFrame:
        """Give the list itself, which is person-level data.

        Returns
        -------
        pandas.DataFrame
            Each person's `rank`, id, `probability` and `reasons`, and any answer under `case`.
        """
        return self.persons.copy()


def ranked(whole: Breakdown, coded: bool, top: int) -> Integers:
    """Scores break the ties between those whom a chart has settled."""
    rows, sign = np.flatnonzero(whole.model.coded == coded), 1 if coded else -1
    scores = whole.persons.get("score", whole.persons["coded"]).to_numpy(float)[rows]
    return rows[np.lexsort((sign * scores, sign * whole.model.probabilities[rows]))[:top]]


def yields(whole: Breakdown, rows: Integers, answers: Floats) -> list[Yield]:
    """`answers` has 1, 0 or NaN for each of the list's `rows`."""
    coded, found = bool(whole.model.coded[rows[0]]), []
    for length in (*(each for each in LENGTHS if each < len(rows)), len(rows)):
        [first] = whole.split(rows[:length], np.zeros(length, dtype=np.int64), "list")
        found.append(
            Yield(
                length=length,
                expected=summary(1 - first.corrected if coded else first.corrected),
                read=np.isfinite(answers[:length]).sum(),
                confirmed=(answers[:length] == (not coded)).sum(),
            )
        )
    return found


def make_up(whole: Breakdown, rows: Integers) -> list[MakeUp]:
    coded, chances = whole.model.coded, whole.model.probabilities
    sought = whole.model.weights * np.abs(coded - chances) * (coded == coded[rows[0]])
    return [
        MakeUp(
            factor=str(factor),
            level=str(level),
            listed=(levels.iloc[rows] == level).sum(),
            sought=sought[levels == level].sum() / max(sought.sum(), 1e-9),
        )
        for factor, levels in whole.factors.items()
        for level in levels.cat.remove_unused_categories().cat.categories
        if levels.nunique() > 1
    ]
