"""The rows of the table of estimates that set groups, or years, against each other."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from omop_pu.prevalence.contrasts import Readings, difference, ratio, readings_of
from omop_pu.prevalence.group_rows import GroupRows
from omop_pu.prevalence.standardisation import disparity
from omop_pu.results.estimate import Contrast
from omop_pu.results.layout import IN_DIFFERENCE
from omop_pu.results.rows import CONTRASTS, EstimateRow, Kind, trend_weights
from omop_pu.study.groups import factor_of

CRUDE = [kind for kind in IN_DIFFERENCE if kind[0].startswith(("prevalence", "coding"))]


def difference_rows(
    one: GroupRows, reference: GroupRows, factor: str, answered: bool
) -> Iterator[EstimateRow]:
    """Contrast two groups. If both are `answered` enough, disease can be told from coding."""
    coded_ratio = ratio(one.group.coded, reference.group.coded)
    readings = None if answered else readings_of(coded_ratio)
    contrasts: dict[Kind, Contrast | None] = {}
    for quantity, estimator in CRUDE:
        contrasted, scale = CONTRASTS[quantity]
        first = one.drawn.get((contrasted, estimator))
        second = reference.drawn.get((contrasted, estimator))
        if first and second:
            contrast = ratio if scale == "ratio" else difference
            covered = readings if estimator == "corrected" else None
            contrasts[quantity, estimator] = contrast(first.draws, second.draws, covered)
    if len(one.levels) == 1:
        groups = one.group, reference.group
        contrasts |= disparity(one.breakdown, factor_of(factor), *groups, answered)
    pair = _pair(one, reference)
    return (pair.of_kind(*kind).with_value(value) for kind, value in contrasts.items() if value)


def trend_rows(years: Sequence[GroupRows]) -> Iterator[EstimateRow]:
    """Give the last year over the first, on a line through the logarithms of all.

    Charts and tests speak of the whole period, so even with them a trend rests on the records.
    """
    if len(years) < 2:
        return
    numbers = tuple(int(year.levels["year"]) for year in years)
    pair = replace(_pair(years[-1], years[0]), years=numbers)

    def change(kind: Kind, readings: Readings | None) -> Contrast:
        contrasted = CONTRASTS[kind[0]].quantity, kind[1]
        draws = np.array([year.drawn[contrasted].draws for year in years])
        ratios = np.exp(trend_weights(numbers) @ np.log(np.maximum(draws, 1e-12)))
        contrast = ratio(ratios, np.ones_like(ratios), readings) if draws[:, 0].min() > 0 else None
        return contrast or Contrast(direction="unclear")

    coded = change(("prevalence_trend", "coded"), None)
    yield pair.of_kind("prevalence_trend", "coded").with_value(coded)
    modelled: list[Kind] = [
        ("prevalence_trend", "corrected"),
        ("coding_sensitivity_trend", "corrected"),
    ]
    for kind in modelled:
        yield pair.of_kind(*kind).with_value(change(kind, readings_of(coded)))


def _pair(one: GroupRows, reference: GroupRows) -> EstimateRow:
    return replace(
        one.blank,
        reference=reference.levels,
        reference_persons=reference.blank.persons,
        reference_coded=reference.blank.coded,
        smallest_group=None,
    )
