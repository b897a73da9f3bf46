"""The accuracy of a phenotype algorithm, from the cases among its members and among the rest."""

from itertools import product

import numpy as np

from omop_pu.estimation.inputs import Flags, Floats
from omop_pu.stats.intervals import Interval
from omop_pu.validation.answers.calibrated import CalibratedTotal
from omop_pu.validation.answers.evidence import difference_estimate
from omop_pu.validation.answers.risk_curve import shifted_to_sum
from omop_pu.validation.answers.tally import CERTAIN, Tally

MEMBER_CELLS = np.array([True, False, True, False])
Accuracy = dict[str, Interval | None]


def accuracy_from_answers(members: Flags, total: CalibratedTotal) -> Accuracy:
    evidence, predicted, cells = total.evidence, total.predicted, _cells(members, total.coded)
    residuals = evidence.instrument.corrected(evidence.answers) - predicted[evidence.rows]
    counts = []
    for cell in cells:
        inside = cell[evidence.rows]
        counts.append(
            difference_estimate(predicted[cell], residuals[inside], evidence.weights[inside])
        )
    persons, (reviewed, cases) = cells.sum(axis=1).astype(float), np.array(counts).T
    rates = cases / reviewed
    if evidence.tally.reviewed[0] >= CERTAIN:
        reviewed[:2] = CERTAIN
    # The cells' cases are made to agree with the headline's.
    for side, pair in ((total.coded, slice(2)), (~total.coded, slice(2, 4))):
        found, wanted = persons[pair] @ rates[pair], predicted[side].sum()
        if found > wanted:
            rates[pair] *= wanted / found
        elif found < wanted:
            rates[pair] = 1 - (1 - rates[pair]) * (side.sum() - wanted) / (side.sum() - found)
    return _accuracy(Tally(persons, reviewed, reviewed * np.clip(rates, 0, 1)))


def accuracy_from_model(
    members: Flags, coded: Flags, probabilities: Floats, uncoded_range: tuple[float, float]
) -> Accuracy:
    """The limits allow for chance, and for any number of uncoded cases within the range."""
    cells = _cells(members, coded)
    persons, found = cells.sum(axis=1).astype(float), []
    for uncoded in (probabilities[~coded].sum(), *uncoded_range):
        risks = probabilities.copy()
        risks[~coded] = shifted_to_sum(np.clip(risks[~coded], 1e-4, 1 - 1e-4), uncoded)
        found.append(_accuracy(Tally(persons, persons, np.minimum(cells @ risks, persons))))
    spanned: Accuracy = {}
    for name, central in found[0].items():
        every = [each for accuracy in found if (each := accuracy[name])]
        spanned[name] = central and Interval(
            central.estimate, min(x.lower for x in every), max(x.upper for x in every)
        )
    return spanned


def _cells(members: Flags, coded: Flags) -> Flags:
    return np.array([a & b for a, b in product((coded, ~coded), (members, ~members))])


def _accuracy(tally: Tally) -> Accuracy:
    return {
        "sensitivity": tally.sensitivity(MEMBER_CELLS),
        "specificity": tally.non_cases().sensitivity(~MEMBER_CELLS),
        "ppv": tally.of(MEMBER_CELLS).prevalence(),
        "npv": tally.of(~MEMBER_CELLS).non_cases().prevalence(),
    }
