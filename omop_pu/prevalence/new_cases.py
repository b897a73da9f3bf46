"""Joins the case model and the charts' onsets into a model of each person's outcome."""

import numpy as np
import pandas as pd
from scipy.special import expit

from omop_pu.estimation.inputs import Floats, Integers
from omop_pu.incidence.imputation import Chances, OutcomeModel
from omop_pu.incidence.onsets import Onsets
from omop_pu.incidence.time_at_risk import TimeAtRisk
from omop_pu.prevalence.case_model import CaseModel
from omop_pu.prevalence.cell_keys import cell_numbers
from omop_pu.prevalence.chart_onsets import EARLIER
from omop_pu.prevalence.charts import Charts
from omop_pu.prevalence.design_matrix import used_prior
from omop_pu.prevalence.earlier_cases import coefficient_draws
from omop_pu.prevalence.model import Normal, Priors
from omop_pu.results.models import UsedPrior

MOST_IMPUTATIONS = 500
_UNREAD, _NOT_EARLIER, _IS_EARLIER = range(3)


def outcome_model(
    model: CaseModel, charts: Charts, times: TimeAtRisk, groups: pd.DataFrame, priors: Priors
) -> OutcomeModel:
    """`groups` has a categorical column for each factor by which earlier cases may differ."""
    new = Chances(model.cells, model.risks[:, 1 : MOST_IMPUTATIONS + 1])
    earlier = _earlier_chances(model, charts, groups, priors, new.draws.shape[1])
    return OutcomeModel(new, earlier, onsets_of(charts, times))


def onsets_of(charts: Charts, times: TimeAtRisk) -> Onsets:
    """Gather the onsets of the new cases whose charts date them."""
    places = [k for k, each in enumerate(charts.charts) if each.verdict and each.onset_day]
    rows = charts.sample.rows[places]
    days = np.array([charts.charts[place].onset_day for place in places], dtype=np.int64)
    return Onsets(times, rows, days, _design_weights(charts)[rows])


def earlier_rows(charts: Charts) -> Integers:
    """Give the persons whose charts show an earlier case."""
    return charts.sample.rows[[each.onset_day == EARLIER for each in charts.charts]]


def earlier_priors(priors: Priors) -> list[UsedPrior]:
    return [
        used_prior("Being an earlier case, if not a new one", priors.earlier_case),
        used_prior("Being an earlier case, by sampling stratum", priors.earlier_by_stratum),
        used_prior("Being an earlier case, by each level of a group", priors.earlier_by_group),
    ]


def _design_weights(charts: Charts) -> Floats:
    """Give each person with an answer their weight. One outside the design has the least."""
    answers = charts.weighted_answers
    least = answers.weights.min() if len(answers.weights) else 1.0
    weights = np.full(len(charts.sample.bands), least)
    weights[answers.rows] = answers.weights
    return weights


def _earlier_chances(
    model: CaseModel, charts: Charts, groups: pd.DataFrame, priors: Priors, count: int
) -> Chances:
    bands = charts.sample.bands
    factors: list[tuple[np.ndarray, Normal]] = [
        (model.coded.astype(np.int8), priors.earlier_case),
        (bands, priors.earlier_by_stratum),
        *((x.cat.codes.to_numpy() + 1, priors.earlier_by_group) for _, x in groups.items()),
    ]
    read = charts.sample.rows[charts.values == 0]
    answers = np.full(len(bands), _UNREAD, dtype=np.int8)
    answers[read] = _NOT_EARLIER
    answers[earlier_rows(charts)] = _IS_EARLIER
    cells = cell_numbers([*(levels for levels, _ in factors), answers], len(bands))
    members = np.zeros(cells.max() + 1, dtype=np.int64)
    members[cells] = np.arange(len(cells))

    blocks = [levels[members, None] == np.unique(levels[members]) for levels, _ in factors]
    design = np.hstack(blocks).astype(float)
    widths = [block.shape[1] for block in blocks]
    means = np.repeat([prior.mean for _, prior in factors], widths)
    sds = np.repeat([prior.sd for _, prior in factors], widths)

    # Each stratum has a term of its own, so the weights matter only within one.
    weights = _design_weights(charts)[read]
    weights /= pd.Series(weights).groupby(bands[read]).transform("mean").to_numpy()
    is_earlier = answers[read] == _IS_EARLIER
    rng = np.random.default_rng([model.seed, 18])
    draws = coefficient_draws(design[cells[read]], is_earlier, weights, (means, sds), count, rng)
    chances = expit(design.astype(np.float32) @ draws.astype(np.float32))
    chances[answers[members] == _NOT_EARLIER] = 0
    chances[answers[members] == _IS_EARLIER] = 1
    return Chances(cells, chances)
