"""Whether two groups differ in disease or in coding: differences and ratios, also standardised."""

from collections.abc import Mapping

import numpy as np

from omop_pu.analysis.breakdown import Breakdown, Cell
from omop_pu.analysis.standardised import sensitivity_groups
from omop_pu.estimation.inputs import Floats, Integers
from omop_pu.results.models import Contrast, Disparity
from omop_pu.stats.intervals import Interval
from omop_pu.validation.answers.calibrated import CalibratedTotal
from omop_pu.validation.contrasts import MEASURES, difference, ratio
from omop_pu.validation.standardisation import OUTSIDE, person_weights, standardise
from omop_pu.validation.subgroups import Measured

# A cell of age and sex needs this many persons in both groups, or one person could sway the result.
SMALLEST_CELL = 20
LEAST_OVERLAP = 0.8


def contrast(found: Interval | None, no_difference: float) -> Contrast | None:
    if found is None:
        return None
    made = Contrast.of(found.estimate, found.lower, found.upper, no_difference)
    return made.model_copy(update={"standard_error": found.standard_error})


def crude_contrasts(one: Cell, other: Cell, ppv: float) -> dict[str, Contrast | None]:
    """Fields of a `Difference`."""
    pairs = {name: (each(one.group), each(other.group)) for name, each in MEASURES.items()}
    gaps = {name: difference(*pair) for name, pair in pairs.items()}
    gaps["corrected"] = gaps["corrected"].scaled(ppv)
    ratios = {f"{name}_ratio": contrast(ratio(*pairs[name]), 1) for name in ("coded", "corrected")}
    return {name: contrast(gap, 0) for name, gap in gaps.items()} | ratios


def standardised_contrasts(
    breakdown: Breakdown, factor: str, cells: Mapping[str, Cell], ppv: float
) -> Disparity | None:
    """`cells` are two levels of `factor`. None without age or sex, or if the two barely overlap."""
    adjusted = [name for name in ("sex", "age") if name in breakdown.factors and name != factor]
    if not adjusted:
        return None
    numbers = breakdown.factors.groupby(adjusted, observed=True).ngroup().to_numpy()
    sizes = np.array(
        [np.bincount(numbers[x.rows], minlength=numbers.max() + 1) for x in cells.values()]
    )
    common = sizes.min(axis=0) >= SMALLEST_CELL
    if (sizes @ common / sizes.sum(axis=1)).max() < LEAST_OVERLAP:
        return None
    numbers = np.where(common, np.cumsum(common) - 1, OUTSIDE)[numbers]
    weights = sizes.sum(axis=0)[common].astype(float)
    coded, corrected = zip(
        *(
            _standardised(breakdown, {factor: level}, cell, numbers[cell.rows], weights)
            for level, cell in cells.items()
        ),
        strict=True,
    )
    return Disparity(
        coded_difference=contrast(difference(*coded), 0),
        corrected_difference=contrast(difference(*corrected).scaled(ppv), 0),
        coded_ratio=contrast(ratio(*coded), 1),
        corrected_ratio=contrast(ratio(*corrected), 1),
        smallest_count=int(sizes[:, common].min()),
    )


def _standardised(
    breakdown: Breakdown, levels: dict[str, str], own: Cell, cells: Integers, weights: Floats
) -> tuple[Measured, Measured]:
    labels = breakdown.labels[own.rows]
    found = standardise(cells, weights, labels)
    coded = Measured(found.estimate, found.standard_error or 0)
    if isinstance(model := breakdown.model, CalibratedTotal):
        return coded, model.subgroup(own.rows, len(cells) * person_weights(cells, weights)).cases
    found = standardise(cells, weights, labels, sensitivity_groups(breakdown, levels, own))
    # Weighting cannot remove the error that all the group's cells share.
    crude = own.group.cases
    error = max(found.standard_error or 0, crude.error * found.estimate / crude.estimate)
    return coded, Measured(found.estimate, error)
