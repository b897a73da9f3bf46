"""Direct standardisation by sex and age: to the study's standard, and of one group to another."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from omop_pu.estimation.inputs import Floats, Integers
from omop_pu.prevalence.analysis import Assumptions
from omop_pu.prevalence.breakdown import Breakdown, Group
from omop_pu.prevalence.cell_keys import cell_keys
from omop_pu.prevalence.contrasts import difference, ratio, readings_of
from omop_pu.prevalence.small_groups import SWAYING, heaviest
from omop_pu.results.estimate import Contrast
from omop_pu.results.rows import Kind

# A cell of age and sex needs this many persons in both groups, or one person could sway the result.
SMALLEST_CELL = 20
LEAST_OVERLAP = 0.8
# So few live longer that a limit from this age up leaves an open-ended group its weight.
OLDEST_AGE = 99


class Placement(NamedTuple):
    """Some persons among the groups of the standard population."""

    cells: Integers
    """Each person's group, or -1."""
    weights: list[float]

    def multipliers(self, sampling_weights: Floats) -> Floats:
        """Give the factor on each person's weight that brings their group to its own, or 0."""
        inside = self.cells >= 0
        totals = np.bincount(self.cells[inside], sampling_weights[inside])
        return np.where(inside, (np.array(self.weights) / totals)[self.cells], 0)

    def swaying(self, sampling_weights: Floats) -> int:
        """Count the persons who weigh so much that the rate tells of them."""
        return int(heaviest(sampling_weights * self.multipliers(sampling_weights), SWAYING).sum())


def placement(
    persons: pd.DataFrame, levels: Mapping[str, str], assumed: Assumptions
) -> Placement | str:
    """Place a stratum's persons by sex and age, or say why they cannot be standardised."""
    standard = assumed.strata.standard_population or ()
    sex = levels.get("sex", assumed.sex)
    ages = (assumed.min_age, assumed.max_age)
    used = [x for x in standard if x.weight_within(*ages) and sex in (None, x.sex or sex)]
    if not used:
        return "The standard population has nobody of this sex and age."
    cuts_open_group = any(x.to_age is None and x.from_age > assumed.min_age for x in used)
    if cuts_open_group and assumed.max_age is not None and assumed.max_age < OLDEST_AGE:
        return (
            "The standard population's last group has no upper age, so its weight up to max_age is "
            "unknown. Lower max_age, or give a standard population whose groups reach it."
        )
    sexes = {cell.sex for cell in used}
    if None not in sexes and persons["sex"].isin({"female", "male"} - sexes).any():
        return (
            "The standard population has one sex only, and these persons include the "
            "other. Give it both sexes, or none."
        )
    cells = np.full(len(persons), -1, dtype=np.int32)
    for number, cell in enumerate(used):
        members = persons["age"].between(
            cell.from_age, np.inf if cell.to_age is None else cell.to_age
        )
        if cell.sex:
            members &= persons["sex"] == cell.sex
        if not members.any():
            return (
                "Nobody here belongs to one of the standard population's groups. "
                "If the database has no children, set min_age under [population]. Otherwise give "
                "the standard population wider age groups."
            )
        cells[members.to_numpy()] = number
    return Placement(cells, [cell.weight_within(*ages) for cell in used])


def disparity(
    breakdown: Breakdown, factor: str, one: Group, other: Group, answered: bool
) -> dict[Kind, Contrast | None]:
    """Contrast two groups in their joint mix of age and sex, unless they barely overlap in it.

    `answered` says that both have enough answers to tell disease from coding.
    """
    factors = breakdown.factors.filter(sorted({"sex", "age"} - {factor}))
    if factors.columns.empty:
        return {}
    cells = cell_keys((x.cat.codes.to_numpy() for _, x in factors.items()), len(factors))
    cells = cells.astype(np.int32)
    sizes = np.array([np.bincount(cells[x.rows], minlength=cells.max() + 1) for x in (one, other)])
    common = sizes.min(axis=0) >= SMALLEST_CELL
    if (sizes @ common / sizes.sum(axis=1)).max() < LEAST_OVERLAP:
        return {}
    numbers = np.cumsum(common, dtype=np.int32) - 1
    inside = [each.rows[common[cells[each.rows]]] for each in (one, other)]
    both = np.concatenate(inside)
    mix = np.bincount(numbers[cells[both]], breakdown.model.weights[both]).tolist()
    is_counted = breakdown.is_counted_by([factor])
    first, second = (
        breakdown.standardised(rows, numbers[cells[rows]], mix, is_counted) for rows in inside
    )
    coded_ratio = ratio(first.coded, second.coded)
    readings = None if answered else readings_of(coded_ratio)
    return {
        ("standardised_difference", "coded"): difference(first.coded, second.coded),
        ("standardised_difference", "corrected"): difference(
            first.corrected, second.corrected, readings
        ),
        ("standardised_ratio", "coded"): coded_ratio,
        ("standardised_ratio", "corrected"): ratio(first.corrected, second.corrected, readings),
    }
