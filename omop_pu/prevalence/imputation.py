"""Imputes each person's status from the case model, with a formula's terms in it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from omop_pu.core.errors import InputError
from omop_pu.estimation.inputs import Flags, Floats, Integers
from omop_pu.incidence.regression_rows import FollowedPersons, Observed
from omop_pu.incidence.time_at_risk import Outcomes, TimeAtRisk
from omop_pu.prevalence.case_model import CaseModel
from omop_pu.prevalence.charts import Charts
from omop_pu.prevalence.evidence import Evidence, Modeller
from omop_pu.prevalence.new_cases import earlier_rows, onsets_of, outcome_model
from omop_pu.results.counts import IMPUTATIONS
from omop_pu.results.models import Measure
from omop_pu.study.design import Design, design_of
from omop_pu.study.formula import MOST_TERMS, Formula
from omop_pu.tables.table import column_key


@dataclass(frozen=True, eq=False)
class Imputer:
    modeller: Modeller
    evidence: Evidence
    formula: Formula
    variables: pd.DataFrame
    """A row for each person."""

    @cached_property
    def complete(self) -> Flags:
        complete = self.variables.notna().all(axis=1).to_numpy()
        if not complete.any():
            raise InputError("Nobody has a value for every variable of the formula. Check the ids.")
        return complete

    @cached_property
    def design(self) -> Design:
        assumed = self.modeller.analysis.assumed
        references = {}
        if assumed.arms and assumed.comparator:
            names = (x for x in self.variables if column_key(x) == column_key(assumed.arms))
            references = dict.fromkeys(names, assumed.comparator)
        return design_of(self.formula, self.variables[self.complete], references)

    @property
    def is_modelled(self) -> bool:
        """Whether anything but the codes tells who is a case."""
        return bool(self.modeller.analysis.records or self.evidence.samples)

    @cached_property
    def followed(self) -> FollowedPersons | None:
        """The persons' time at risk, in a study with follow-up."""
        analysis = self.modeller.analysis
        if analysis.fitted.time_at_risk is None:
            return None
        arms = analysis.assumed.arm_numbers(self.modeller.factors)
        times = TimeAtRisk.of(self.modeller.persons)
        return FollowedPersons(times, arms, analysis.fitted.time_at_risk.risk_days)

    @cached_property
    def model(self) -> CaseModel:
        # The design comes first, since it refuses a formula that is too large.
        design = self.design
        groups = self._groups()
        columns = self._columns(design, groups)
        covariates = self.modeller.covariates(self.evidence)
        covariates = replace(covariates, groups=groups, regression=columns)
        model = self.modeller.fit(self.evidence, covariates=covariates, count=IMPUTATIONS)
        if not model.converged:
            raise InputError(
                "The case model did not converge with this formula's terms in it, so its "
                "imputations cannot be trusted. Leave out terms, or review more charts."
            )
        return model

    def statuses(self, count: int) -> Iterator[Flags]:
        """Tell who is a case, in each of so many draws."""
        model = self.model
        rng = np.random.default_rng([model.seed, 15])
        for draw in range(1, count + 1):
            yield rng.random(len(model.cells)) < model.risks[:, draw][model.cells]

    def outcomes(self, count: int) -> Iterator[Outcomes]:
        """With follow-up, tell who is a new case since when, and who is an earlier one."""
        assert self.followed
        assert self.evidence.charts
        charts = self.evidence.charts
        priors = self.modeller.priors
        model = outcome_model(self.model, charts, self.followed.times, self._groups(), priors)
        return model.imputations(count, np.random.default_rng([self.model.seed, 15]))

    def coded(self, measure: Measure) -> Observed:
        """Give the persons as a regression would see them if the coded were the cases."""
        if self.followed:
            return self._observed(self.followed.times.coded, measure)
        return Observed.of_statuses(self.modeller.persons["coded"].to_numpy(dtype=bool))

    def imputed(self, measure: Measure) -> Iterator[Observed]:
        """Give the same for each imputation."""
        if self.followed:
            return (self._observed(each, measure) for each in self.outcomes(IMPUTATIONS))
        return map(Observed.of_statuses, self.statuses(IMPUTATIONS))

    def reviewed(self, charts: Charts, measure: Measure) -> Observed:
        """Give the same as the charts have it, with each weighted by its chance of an answer."""
        answers = charts.weighted_answers
        weights = np.zeros(len(self.complete))
        weights[answers.rows] = answers.weights
        cases = answers.rows[answers.values == 1]
        observed = Observed.of_statuses(np.isin(np.arange(len(weights)), cases))
        if self.followed:
            rng = np.random.default_rng([self.model.seed, 19])
            days = onsets_of(charts, self.followed.times).draw(cases, rng)
            observed = self._observed(Outcomes(cases, days, earlier_rows(charts)), measure)
        return observed._replace(weights=observed.weights * weights)

    def _observed(self, outcomes: Outcomes, measure: Measure) -> Observed:
        assert self.followed
        if measure == "rate":
            return self.followed.for_rates(outcomes)
        return self.followed.for_risks(outcomes)

    def _groups(self) -> pd.DataFrame:
        """Give the study's own factors, and each variable with levels that is none of them."""
        groups = self.modeller.factors.copy()
        coded = self.modeller.persons["coded"].to_numpy(dtype=np.int8)
        for name, values in self.variables.items():
            most_levels = MOST_TERMS + 1 if values.dtype == "category" else 2
            levels = pd.factorize(values)[0]
            if levels.max() < most_levels and not _is_known(levels, [coded, *_codes(groups)]):
                groups[f"the regression's {name}"] = pd.Categorical(levels)
        return groups

    def _columns(self, design: Design, groups: pd.DataFrame) -> pd.DataFrame:
        """Give the outcome and the terms, for a non-case and for a case, that no factor holds."""
        factors = [self.modeller.persons["coded"].to_numpy(dtype=np.int8), *_codes(groups)]
        factors = [levels[self.complete] for levels in factors]
        distinct: list[Floats] = []
        for both in (design.outcome, *design.matrix.T):
            for values in np.split(both, 2):
                repeated = any(np.array_equal(values, other) for other in distinct)
                if not repeated and not _is_known(values, factors):
                    distinct.append(values)
        columns = np.zeros((len(self.complete), len(distinct)), dtype=np.float32)
        for place, values in enumerate(distinct):
            # Two standard deviations are the step from 0 to 1 of an even binary term.
            spread = 1 if np.isin(values, [0, 1]).all() else 2 * values.std()
            columns[self.complete, place] = (values - values.mean()) / spread
        return pd.DataFrame(columns)


def _codes(groups: pd.DataFrame) -> list[Integers]:
    return [levels.cat.codes.to_numpy() + 1 for _, levels in groups.items()]


def _is_known(values: np.ndarray, factors: list[Integers]) -> bool:
    """Tell whether the level of one of these factors gives the value."""
    for levels in factors:
        of_levels = np.zeros(levels.max() + 1)
        of_levels[levels] = values
        if np.array_equal(of_levels[levels], values):
            return True
    return False
