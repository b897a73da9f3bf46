"""One answer for each chart, from all who read it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from omop_pu.estimation.inputs import Flags, Floats
from omop_pu.runs.review.readings import Reading
from omop_pu.tables.review_sheet import NO, UNAVAILABLE, YES


@dataclass(frozen=True, eq=False)
class Consensus:
    answers: Floats
    """1, 0 or NaN for each chart."""
    unavailable: Flags
    pairs: list[tuple[bool, bool]]
    """Whether each of two reviewers of one chart found a case, before adjudication."""
    read_twice: int
    disputed: list[str]
    """The charts on which reviewers differ, settled or not."""
    unresolved: dict[str, str]
    """Those that are not settled, each with who said what."""


def consensus(readings: Sequence[Reading], charts: Sequence[str]) -> Consensus:
    """An adjudicator's answer stands. Otherwise all who said yes or no must agree."""
    said: dict[tuple[str, bool], list[tuple[str, str]]] = defaultdict(list)
    for reading in readings:
        for chart, answer in reading.filled.items():
            said[chart, reading.adjudicates].append((reading.reader, answer))
    answers, unavailable = np.full(len(charts), np.nan), np.zeros(len(charts), dtype=bool)
    pairs: list[tuple[bool, bool]] = []
    disputed, unresolved, read_twice = [], {}, 0
    for index, chart in enumerate(charts):
        first, final = (
            [answer == YES for _, answer in said[chart, adjudicated] if answer in (YES, NO)]
            for adjudicated in (False, True)
        )
        everybody = said[chart, False] + said[chart, True]
        pairs += combinations(first, 2)
        read_twice += len(first) > 1
        if len(set(first)) > 1:
            disputed.append(chart)
        if len(found := set(final or first)) == 1:
            answers[index] = found.pop()
        elif found:
            unresolved[chart] = "; ".join(f"{who}: {answer}" for who, answer in everybody)
        else:
            unavailable[index] = any(answer == UNAVAILABLE for _, answer in everybody)
    return Consensus(answers, unavailable, pairs, read_twice, disputed, unresolved)
