"""Draws a stratified sample of charts, and estimates from their answers.

Scores decide only who is likely to be drawn. Poor scores widen the interval and bias nothing.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize
from statsmodels.stats.proportion import proportion_confint

from omop_pu.estimation.inputs import Flags, Floats, Integers
from omop_pu.stats.intervals import Interval, critical_value, proportion_interval

RISK_EDGES = (0.6, 0.25, 0.08, 0.025)
HIGHEST_RISK = 0.9
# Under selective coding the low bands hold more cases than the model expects.
ADDED_RISK = 0.01
SMALLEST_BAND = 50
# Floors, as shares of the sample. The coded get more, for the positive predictive value.
CODED_FLOOR, BAND_FLOOR = 0.15, 0.05
Z = critical_value()


@dataclass(frozen=True, eq=False)
class Design:
    bands: Integers
    """Each person's band: 0 for the coded, then the unlabelled from the highest scores down."""
    charts: Integers
    """How many to draw from each band."""

    @property
    def persons(self) -> Integers:
        return np.bincount(self.bands, minlength=len(self.charts))

    def draw(self, seed: int) -> Integers:
        """The drawn persons' positions, shuffled so that their order tells nothing."""
        rng = np.random.default_rng(seed)
        drawn = [
            rng.choice(np.flatnonzero(self.bands == band), charts, replace=False)
            for band, charts in enumerate(self.charts)
        ]
        return rng.permutation(np.concatenate(drawn))


def design_sample(
    coded: Flags, scores: Floats | None, size: int, expected_uncoded: float | None = None
) -> Design:
    """Without scores, the unlabelled form one band."""
    bands = np.zeros(len(coded), dtype=np.int64)
    risks = np.full(len(coded), HIGHEST_RISK)
    if not coded.all():
        expected = coded.sum() if expected_uncoded is None else expected_uncoded
        unlabelled = np.full((~coded).sum(), 0.5) if scores is None else scores[~coded]
        # A review is most needed where the model wrongly finds next to nothing.
        risks[~coded] = _risks(unlabelled, max(expected, coded.sum() / 2, 1))
        bands[~coded] = 1 + _bands(risks[~coded])
    persons = np.bincount(bands)
    risk = np.bincount(bands, risks) / np.maximum(persons, 1) + ADDED_RISK
    return Design(bands, _allocate(persons, np.sqrt(risk * (1 - risk)), size))


def _risks(scores: Floats, cases: float) -> Floats:
    """A guess at each risk: proportional to the odds of being coded, and adding up to `cases`."""
    scores = np.clip(scores, 1e-9, 1 - 1e-9)
    odds, cases = scores / (1 - scores), min(cases, len(scores) / 2)

    def risks(log_factor: float) -> Floats:
        return np.minimum(odds * np.exp(log_factor), HIGHEST_RISK)

    return risks(optimize.brentq(lambda log_factor: risks(log_factor).sum() - cases, -60, 60))


def _bands(risks: Floats) -> Integers:
    """An edge that would leave too few persons on either side is skipped."""
    bands, above = np.zeros(len(risks), dtype=np.int64), 0
    for edge in RISK_EDGES:
        below = risks < edge
        if min(below.sum(), (~below).sum() - above) >= SMALLEST_BAND:
            bands += below
            above = int((~below).sum())
    return bands


def _allocate(persons: Integers, spreads: Floats, size: int) -> Integers:
    """Neyman's allocation in whole charts: each goes where it lowers the variance most."""
    floors = np.where(np.arange(len(persons)) == 0, CODED_FLOOR, BAND_FLOOR)
    charts = np.minimum(np.ceil(floors * size).astype(np.int64), persons)
    for _ in range(size - charts.sum()):
        gains = (persons * spreads) ** 2 / np.maximum(charts * (charts + 1), 1)
        charts[np.argmax(np.where(charts < persons, gains, -1))] += 1
    return charts


@dataclass(frozen=True, eq=False)
class Tally:
    """For each band, the coded first: its persons, its answered charts, and the cases in those."""

    persons: Integers
    reviewed: Integers
    cases: Integers

    @property
    def unanswered(self) -> Flags:
        return (self.persons > 0) & (self.reviewed == 0)

    def prevalence(self) -> Interval | None:
        if self.unanswered.any():
            return None
        total = self._weighted_sum(np.ones(len(self.persons)))
        estimate, lower, upper = np.clip([total.estimate, total.lower, total.upper], 0, 1).tolist()
        return Interval(estimate, lower, upper, total.standard_error)

    def positive_predictive_value(self) -> Interval | None:
        cases, reviewed = int(self.cases[0]), int(self.reviewed[0])
        return proportion_interval(cases, reviewed) if reviewed else None

    def sensitivity(self) -> Interval | None:
        """Fieller's way: the values s at which (coded cases) - s (all cases) could be zero."""
        if self.unanswered.any() or not self.cases.any():
            return None
        is_coded = np.arange(len(self.persons)) == 0

        def root(limit: str) -> float:
            def excess(share: float) -> float:
                return float(getattr(self._weighted_sum(is_coded - share), limit))

            # At 0 and 1 themselves one side's weight vanishes, which gives a false root.
            low, high = 1e-9, 1 - 1e-9
            if excess(low) <= 0:
                return 0.0
            return 1.0 if excess(high) >= 0 else float(optimize.brentq(excess, low, high))

        lower, upper = root("lower"), root("upper")
        return Interval(root("estimate"), lower, upper, (upper - lower) / (2 * Z))

    def _weighted_sum(self, weights: Floats) -> Interval:
        """The sum over bands of weight x share of persons x share of cases.

        Each band's distance to its own Jeffreys limit is added in quadrature (the method of
        variance estimates recovery), so a band that shows no case still widens the interval.
        """
        shares = self.persons / self.persons.sum()
        cases, others = self.cases, self.reviewed - self.cases
        rates = cases / np.maximum(self.reviewed, 1)
        lower, upper = proportion_confint(cases, np.maximum(self.reviewed, 1), method="jeffreys")
        lower, upper = np.where(cases, lower, 0), np.where(others, upper, 1)
        estimate = float(shares @ (weights * rates))
        # The bands' sizes vary too, in the population that these persons stand for.
        between = Z**2 * (shares @ (weights * rates - estimate) ** 2) / self.persons.sum()
        steps = weights * shares * (np.stack([lower, upper]) - rates)
        down, up = np.sqrt([(step**2).sum() + between for step in np.sort(steps, axis=0)]).tolist()
        return Interval(estimate, estimate - down, estimate + up, (down + up) / (2 * Z))
