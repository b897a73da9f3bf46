"""A chart review as a term of the case model, and what the results say of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from omop_pu.estimation.inputs import Flags, Floats
from omop_pu.prevalence.model import Answers
from omop_pu.prevalence.readers import Readers, fit_readers
from omop_pu.prevalence.sample import Sample
from omop_pu.results.estimate import Estimate
from omop_pu.results.models import ChartReview, Prevalence, ReviewBand
from omop_pu.validation import checks
from omop_pu.validation.checks import Check

ENOUGH_ANSWERS, ENOUGH_TO_STOP = 50, 100
# With fewer charts read twice, the prior alone would mark a good reader down.
ENOUGH_READ_TWICE = 20
MOST_UNREAD, MOST_UNDRAWN = 0.1, 0.05
JOINED = "Joined or flagged after the first draw"


class Chart(NamedTuple):
    verdict: bool | None = None
    votes: Sequence[bool] = ()
    """The independent yeses and noes, before any adjudication."""
    adjudicated: bool = False
    disputed: bool = False
    unavailable: bool = False
    from_profile: bool = False
    """Nobody who answered saw more than the profile."""
    second_due: bool = False
    """It waits for a second reading."""


@dataclass(frozen=True, eq=False)
class Charts:
    sample: Sample
    charts: Sequence[Chart]
    """One for each of the sample's `rows`."""
    waves: int = 1
    stated: tuple[float, float] | None = None
    """The readers' sensitivity and specificity."""
    margin: float | None = None
    """Half the width of the interval at which the review may stop."""

    @cached_property
    def values(self) -> Floats:
        return np.array([each.verdict for each in self.charts], dtype=float)

    @cached_property
    def unavailable(self) -> Flags:
        return np.array([each.unavailable for each in self.charts], dtype=bool)

    @property
    def read_twice(self) -> int:
        return sum(len(each.votes) > 1 for each in self.charts)

    @property
    def unresolved(self) -> int:
        return sum(each.disputed and each.verdict is None for each in self.charts)

    @cached_property
    def _informative(self) -> Flags:
        return np.array([x.verdict is not None or len(set(x.votes)) > 1 for x in self.charts])

    @cached_property
    def readers(self) -> Readers | None:
        """None unless their accuracy is stated, or measured by second readings."""
        if not (self.stated or self.read_twice >= ENOUGH_READ_TWICE) or not self._informative.any():
            return None
        readings = [
            (x.votes.count(False), x.votes.count(True), x.verdict if x.adjudicated else -1)
            for x in self.charts
        ]
        bands, used = self.sample.bands[self.sample.rows], self._informative
        return fit_readers(np.array(readings)[used], bands[used], self.sample, self.stated)

    def if_unavailable(self, case: bool) -> Self:
        known = Chart(case, adjudicated=True)
        return replace(self, charts=[known if each.unavailable else each for each in self.charts])

    def answers(self) -> Answers | None:
        """The bands are a term too, since the chance of being drawn depends on them."""
        values, support = np.full((2, len(self.sample.bands)), np.nan)
        if not (readers := self.readers):
            values[self.sample.rows] = self.values
            return Answers(values, self.sample.bands) if np.isfinite(self.values).any() else None
        rows, agreed = self.sample.rows[self._informative], self.values[self._informative] == 1
        values[rows], support[rows] = agreed, readers.support
        # A chart's readings together tell about as much as one test of this accuracy.
        sensitivity, specificity = (
            (weights @ right + single.ends[0]) / (weights.sum() + 1)
            for weights, right, single in (
                (readers.cases, agreed, readers.sensitivity),
                (1 - readers.cases, ~agreed, readers.specificity),
            )
        )
        return Answers(
            values, self.sample.bands, sensitivity, specificity, 0, support, readers.kept
        )

    def may_stop(self, found: Estimate | None) -> bool:
        """Whether the wanted margin is reached. A few charts can reach it by luck."""
        enough = np.isfinite(self.values).sum() >= ENOUGH_TO_STOP
        return bool(enough and found and self.margin and found.margin <= self.margin)

    def checks(self, found: Estimate | None) -> Iterator[Check]:
        read = np.isfinite(self.values)
        few = read.sum() < min(ENOUGH_ANSWERS, len(self.sample.bands))
        yield checks.judged("few_answers", few, minimum=ENOUGH_ANSWERS)
        # The charts are in random order, so those up to any point are a sample by themselves.
        reached = np.flatnonzero(read)[-1] + 1 if self.may_stop(found) else None
        unread = {
            "pending_charts": ~read & ~self.unavailable,
            "unavailable_charts": self.unavailable,
        }
        for code, charts in unread.items():
            yield checks.judged(code, charts[:reached].mean() > MOST_UNREAD, share=MOST_UNREAD)
        if self.read_twice or self.unresolved:
            yield checks.judged("unresolved_disagreements", self.unresolved > 0)
        if (first := self.sample.first_bands) and len(self.sample.risks) > first:
            undrawn = ~np.isin(self.sample.bands, self.sample.bands[self.sample.rows[read]])
            share = (undrawn & (self.sample.bands >= first)).mean()
            yield checks.judged("undrawn_persons", share > MOST_UNDRAWN, share=MOST_UNDRAWN)
        if read.any():
            yield checks.judged("one_reading", not self.readers)
        if self.readers and not self.stated:
            due = any(each.second_due for each in self.charts)
            yield checks.judged("second_readings_due", due)

    def summary(self, found: Prevalence, if_unavailable: Estimate | None) -> ChartReview:
        first = self.sample.first_bands or len(self.sample.risks)
        every, read = np.minimum(self.sample.bands, first), np.isfinite(self.values)
        bands, sizes = every[self.sample.rows], np.bincount(every, minlength=first)
        reviewed, cases = (
            np.bincount(bands[x], minlength=len(sizes)) for x in (read, self.values == 1)
        )
        estimates = {
            "prevalence": found.corrected and Estimate.model_validate(dict(found.corrected)),
            "positive_predictive_value": found.positive_predictive_value_interval,
            "sensitivity": found.coding_sensitivity_interval,
        }
        why_not = {} if estimates["sensitivity"] else {"sensitivity": "no chart shows a case"}
        if not reviewed[0]:
            why_not["positive_predictive_value"] = "no coded person's chart has an answer"
        if not read.any():
            why_not = dict.fromkeys(estimates, "no chart has an answer")
        return ChartReview.model_validate(
            {
                **estimates,
                **dict.fromkeys(why_not),
                **_agreement([each.votes for each in self.charts if each.votes]),
                **{x: getattr(self, x) for x in ("waves", "read_twice", "unresolved")},
                "adjudicated": sum(each.disputed and each.adjudicated for each in self.charts),
                "from_profile": sum(each.from_profile for each in self.charts),
                "reader_sensitivity": self.readers and self.readers.sensitivity,
                "reader_specificity": self.readers and self.readers.specificity,
                "readers_stated": bool(self.stated),
                "why_not": why_not,
                "sampled": len(read),
                "unreviewed": (~read).sum(),
                "unavailable": self.unavailable.sum(),
                "if_unavailable": if_unavailable,
                "bands": [
                    ReviewBand(name=name, persons=sizes[k], reviewed=reviewed[k], cases=cases[k])
                    for k, name in enumerate([*_band_names(first), JOINED][: len(sizes)])
                ],
            }
        )


def _agreement(votes: Sequence[Sequence[bool]]) -> dict[str, object]:
    """Give the agreement and kappa (Cohen, 1960) that reading every chart twice would show.

    A yes is read again far more often than a no. So the pairs that begin with each answer are
    weighted up to all the charts that begin with it. `votes` are each chart's, in their order.
    """
    pairs = np.zeros((2, 2), dtype=np.int64)
    weighted = np.zeros((2, 2))
    for first_answer in (False, True):
        charts = [each for each in votes if each[0] == first_answer]
        own = np.zeros((2, 2), dtype=np.int64)
        for first, second in (pair for each in charts for pair in combinations(each, 2)):
            own[int(first), int(second)] += 1
        pairs += own
        if own.any():
            weighted += own * len(charts) / own.sum()
        elif charts:
            # None of them was read again, so nothing tells how often they would be upheld.
            weighted += np.nan
    if not pairs.any():
        return {}
    found: dict[str, object] = {"answer_pairs": pairs.ravel().tolist()}
    shares = weighted / len(votes)
    agreement = np.trace(shares)
    by_chance = shares.sum(axis=0) @ shares.sum(axis=1)
    if np.isfinite(agreement):
        found["agreement"] = min(agreement, 1)
        found["kappa"] = (agreement - by_chance) / (1 - by_chance) if by_chance < 1 else None
    return found


def _band_names(bands: int) -> list[str]:
    if bands == 2:
        return ["Coded", "Unlabelled"]
    ends = {1: " (highest scores)", bands - 1: " (lowest scores)"}
    return ["Coded", *(f"Unlabelled {band}{ends.get(band, '')}" for band in range(1, bands))]
