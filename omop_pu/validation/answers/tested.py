"""Evidence from whoever happened to be tested, corrected for who that was.

The tested are taken to be like the untested who have the same records (Begg and Greenes, 1983).
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from omop_pu.estimation.inputs import Flags, Floats, Integers
from omop_pu.validation.answers.evidence import Evidence, Instrument, difference_estimate
from omop_pu.validation.answers.risk_curve import fit_risk_curve
from omop_pu.validation.answers.tally import CERTAIN, Tally

# A chance of being tested below this share of the usual one counts as none.
NEXT_TO_NEVER = 0.05


@dataclass(frozen=True, eq=False)
class Tested:
    """The coded persons or the unlabelled, with their results."""

    members: Flags
    results: Floats
    """1, 0 or NaN for each member."""
    chances: Floats
    """Of being tested."""
    predicted: Floats
    """The chance of a positive result."""

    @property
    def seen(self) -> Flags:
        return ~np.isnan(self.results)

    @property
    def out_of_reach(self) -> float:
        """The share of the members whose like is next to never tested."""
        return float((self.chances < NEXT_TO_NEVER * self.seen.mean()).mean())

    @property
    def weights(self) -> Floats:
        weights = 1 / np.maximum(self.chances[self.seen], NEXT_TO_NEVER * self.seen.mean())
        return weights * len(self.results) / weights.sum()

    def counts(self, instrument: Instrument) -> tuple[float, float]:
        predicted = instrument.corrected(self.predicted)
        residuals = instrument.corrected(self.results[self.seen]) - predicted[self.seen]
        return difference_estimate(predicted, residuals, self.weights)

    def shift(self, instrument: Instrument, odds_ratio: float) -> float:
        """The change in the share of cases, if the tested have so many times the others' odds."""
        risks = np.clip(instrument.corrected(self.predicted[~self.seen]), 1e-6, 1 - 1e-6)
        return float((expit(logit(risks) - np.log(odds_ratio)) - risks).sum() / len(self.results))


def model_testing(
    members: Flags,
    results: Floats,
    testing_scores: Floats | None,
    case_scores: Floats | None,
    groups: list[Integers],
) -> Tested:
    """Each argument has an entry for every person. Only the `members` are used."""
    results, size = results[members], int(members.sum())
    scores = [each[members] for each in (testing_scores, case_scores) if each is not None]
    groups, seen = [each[members] for each in groups], np.flatnonzero(~np.isnan(results))
    # A sample is enough for so few coefficients, and bounds the memory.
    rows = np.arange(0, size, max(1, size // 50_000))
    tested = ~np.isnan(results[rows]) * 1.0
    chances = fit_risk_curve(scores, groups, [], size, rows, tested, steps=True).risks
    predicted = fit_risk_curve(scores[::-1], groups, [], size, seen, results[seen]).risks
    return Tested(members, results, chances, predicted)


def tested_evidence(
    unlabelled: Tested, coded: Tested | None, instrument: Instrument, ppv: float
) -> Evidence:
    """Without `coded`, no result overrules a code, and the share `ppv` of the coded are cases."""
    sides = [coded, unlabelled] if coded else [unlabelled]
    counts = [coded.counts(instrument) if coded else (CERTAIN, ppv * CERTAIN)]
    reviewed, cases = np.array([*counts, unlabelled.counts(instrument)]).T
    persons = np.array([(~unlabelled.members).sum(), unlabelled.members.sum()], dtype=float)
    return Evidence(
        np.concatenate([np.flatnonzero(side.members)[side.seen] for side in sides]),
        np.concatenate([side.results[side.seen] for side in sides]),
        np.concatenate([side.weights for side in sides]),
        Tally(persons, reviewed, cases),
        instrument,
    )
