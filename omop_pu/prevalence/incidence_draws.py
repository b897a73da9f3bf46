"""Draws the coded and the corrected risks and rates of every group of a study with follow-up."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from omop_pu.estimation.inputs import Floats, Integers
from omop_pu.incidence.draws import DRAWS, Drawn, by_stated_accuracy, with_sampling_error
from omop_pu.incidence.imputation import OutcomeModel
from omop_pu.incidence.measures import Grouping, Tally
from omop_pu.incidence.time_at_risk import TimeAtRisk
from omop_pu.prevalence.breakdown import Breakdown
from omop_pu.prevalence.cell_keys import cell_numbers
from omop_pu.prevalence.evidence import Evidence, Modeller
from omop_pu.prevalence.new_cases import outcome_model
from omop_pu.results.models import TimeAtRisk as Described
from omop_pu.study.groups import factor_of
from omop_pu.validation.checks import Check, judged

FEWEST_IMPUTATIONS = 100
MOST_STATUSES = 200_000_000
"""Persons times imputations. It bounds the time, down to the fewest imputations."""


class Stratification(NamedTuple):
    """The groups of some factors, over all the time at risk or in one year."""

    names: tuple[str, ...]
    grouping: Grouping
    tally: Tally
    """Of the codes."""
    coded: Drawn
    corrected: Drawn | None


@dataclass(frozen=True, eq=False)
class IncidenceDraws:
    modeller: Modeller
    evidence: Evidence
    whole: Breakdown
    described: Described

    @cached_property
    def times(self) -> TimeAtRisk:
        return TimeAtRisk.of(self.modeller.persons)

    @cached_property
    def model(self) -> OutcomeModel | None:
        """None unless charts have answers."""
        charts = self.evidence.charts
        if charts is None or self.evidence.basis != "review":
            return None
        factors = self.modeller.factors
        return outcome_model(self.whole.model, charts, self.times, factors, self.modeller.priors)

    @cached_property
    def stratifications(self) -> list[Stratification]:
        """One for everybody and for each of the study's crossings, or for each year of that."""
        groupings = [
            (names, Grouping(self.times, self._groups(names), self.described.risk_days, year))
            for names in [(), *self.modeller.analysis.assumed.by]
            for year in (self.times.years() if "year" in names else [None])
        ]
        imputed = self._imputed_tallies([grouping for _, grouping in groupings])
        found = []
        for (names, grouping), tallies in zip(groupings, imputed, strict=True):
            rng = self.whole.rng(f"incidence {names} {grouping.year}")
            tally = grouping.tally(self.times.coded)
            coded = with_sampling_error([tally], grouping, rng)
            corrected = None
            if tallies:
                corrected = with_sampling_error(tallies, grouping, rng)
            elif self.described.stated:
                corrected = by_stated_accuracy(coded, self._cases_per_code(grouping), grouping)
            found.append(Stratification(names, grouping, tally, coded, corrected))
        return found

    def checks(self) -> Iterator[Check]:
        """Judge a stated accuracy, where the corrected figures rest on it."""
        if self.model or not self.described.stated:
            return
        lost = (
            np.isfinite(each.coded.rate[0]) & np.isnan(each.corrected.rate[0])
            for each in self.stratifications
            if each.corrected
        )
        yield judged("stated_accuracy_impossible", any(map(np.any, lost)))

    def _groups(self, names: Sequence[str]) -> Integers:
        factors = self.modeller.factors
        columns = (factors[factor_of(x)].cat.codes.to_numpy() for x in names if x != "year")
        return cell_numbers(columns, len(factors))

    def _imputed_tallies(self, groupings: Sequence[Grouping]) -> list[list[Tally]]:
        """Tally each imputation for all the groupings, so that only one is held at a time."""
        tallies: list[list[Tally]] = [[] for _ in groupings]
        if self.model is None:
            return tallies
        affordable = max(MOST_STATUSES // len(self.times.days), FEWEST_IMPUTATIONS)
        count = min(affordable, self.model.count)
        for outcomes in self.model.imputations(count, self.whole.rng("outcomes")):
            for own, grouping in zip(tallies, groupings, strict=True):
                own.append(grouping.tally(outcomes))
        return tallies

    def _cases_per_code(self, grouping: Grouping) -> Floats:
        """Give the PPV over the sensitivity as [draw, group], by the arms of each one's coded."""
        stated = self.described.stated
        accuracy = logit(np.array(list(stated.values())))
        noise = self.whole.rng("stated").standard_normal((DRAWS + 1, *accuracy.shape))
        noise[0] = 0
        drawn = expit(accuracy + self.modeller.priors.stated_ppv.sd * noise)
        by_arm = drawn[..., 1] / drawn[..., 0]

        arms = np.zeros(len(self.times.days), dtype=np.int64)
        if self.described.arms:
            levels = self.modeller.factors[factor_of(self.described.arms)]
            arms = levels.cat.rename_categories(str).cat.set_categories(list(stated)).cat.codes
        rows = self.times.coded.cases
        cases = self.times.weights[rows] * grouping.has_onset_inside(self.times.coded)
        # A group without a coded case goes by the arms of its persons.
        shares = np.zeros((len(stated), grouping.count))
        np.add.at(shares, (arms, grouping.groups), 1e-12)
        np.add.at(shares, (np.asarray(arms)[rows], grouping.groups[rows]), cases)
        return by_arm @ (shares / shares.sum(axis=0))
