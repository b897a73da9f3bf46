"""Adds sampling error to risks and rates, and corrects coded ones by a stated accuracy.

Every array is as [draw, group], and its first draw is the estimate.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from omop_pu.estimation.inputs import Floats
from omop_pu.incidence.measures import Grouping, Tally

DRAWS = 4000
JEFFREYS = 0.5


class Drawn(NamedTuple):
    risk: Floats
    rate: Floats
    person_years: Floats
    earlier_share: Floats


def with_sampling_error(
    tallies: Sequence[Tally], grouping: Grouping, rng: np.random.Generator
) -> Drawn:
    """Combine the tallies of imputations, or take the codes' one. The estimates are medians."""
    stacked = Tally(*np.array(tallies).transpose(1, 0, 2))
    each = Tally(*(np.resize(values, (DRAWS, grouping.count)) for values in stacked))
    known_risk = np.nan_to_num(each.risk)
    persons = np.nan_to_num(each.effective_persons).clip(0)
    risks = rng.beta(persons * known_risk + JEFFREYS, persons * (1 - known_risk) + JEFFREYS)
    risks[np.isnan(each.risk)] = np.nan
    weight = grouping.rate_design_effects
    cases = weight * rng.gamma(each.cases / weight + JEFFREYS)

    def after(estimates: Floats, draws: Floats) -> Floats:
        return np.vstack([np.median(estimates, axis=0), draws])

    return Drawn(
        risk=after(stacked.risk, risks),
        rate=after(_rate(stacked.cases, stacked.person_years), _rate(cases, each.person_years)),
        person_years=after(stacked.person_years, each.person_years),
        earlier_share=after(stacked.earlier, each.earlier) / grouping.persons,
    )


def by_stated_accuracy(coded: Drawn, cases_per_code: Floats, grouping: Grouping) -> Drawn:
    """Multiply the coded cases by the PPV over the sensitivity (Fox, MacLehose and Lash, 2021).

    A true case is taken to lose as much time at risk as a coded one does. Where the accuracy leaves
    a risk above 1 or no time at risk, the group has no estimate.
    """
    lost = grouping.whole_years - coded.person_years
    person_years = grouping.whole_years - cases_per_code * lost
    risk = cases_per_code * coded.risk
    is_possible = ~(risk[0] > 1) & (person_years[0] > 0)
    rate = _rate(cases_per_code * coded.rate * coded.person_years, person_years)
    known = [np.where(is_possible, x, np.nan) for x in (risk.clip(max=1), rate, person_years)]
    return Drawn(known[0], known[1], known[2], np.full_like(risk, np.nan))


def _rate(cases: Floats, person_years: Floats) -> Floats:
    return np.divide(
        cases, person_years, out=np.full(cases.shape, np.nan), where=person_years > 1e-6
    )
