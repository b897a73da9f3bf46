"""Direct standardisation by sex and age: to the study's standard, and of one group to another."""

from collections.abc import Mapping

import numpy as np

from omop_pu.prevalence.analysis import Assumptions
from omop_pu.prevalence.breakdown import Breakdown, Group, difference, ratio, summary
from omop_pu.prevalence.small_groups import SWAYING, heaviest
from omop_pu.prevalence.terms import cell_keys
from omop_pu.results.models import Disparity, Standardised

# A cell of age and sex needs this many persons in both groups, or one person could sway the result.
SMALLEST_CELL = 20
LEAST_OVERLAP = 0.8


def in_standard(
    breakdown: Breakdown,
    group: Group,
    levels: Mapping[str, str],
    assumed: Assumptions,
    modelled: bool,
) -> Standardised | None:
    """A stratum of one sex is standardised by age alone. One of an age group is not at all."""
    standard, sex = assumed.strata.standard_population, levels.get("sex")
    if "age_group" in levels or not standard:
        return None
    used = [x for x in standard if x.weight_from(assumed.min_age) and sex in (None, x.sex or sex)]
    if not used:
        return Standardised(why_not="The standard population has nobody of this sex and age.")
    persons = breakdown.persons[["sex", "age"]].iloc[group.rows]
    sexes = {cell.sex for cell in used}
    if None not in sexes and persons["sex"].isin({"female", "male"} - sexes).any():
        return Standardised(
            why_not="The standard population has one sex only, and these persons include the "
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
            return Standardised(
                why_not="Nobody here belongs to one of the standard population's groups. "
                "If the database has no children, set min_age under [population]. Otherwise give "
                "the standard population wider age groups."
            )
        cells[members.to_numpy()] = number
    weights = [cell.weight_from(assumed.min_age) for cell in used]
    found = breakdown.standardised(group.rows[cells >= 0], cells[cells >= 0], weights)
    corrected = summary(found.corrected) if modelled else None
    placed = cells[cells >= 0]
    each_person = (np.array(weights) / np.bincount(placed))[placed]
    swaying = heaviest(each_person, SWAYING).sum()
    return Standardised(coded=summary(found.coded), corrected=corrected, smallest_group=swaying)


def disparity(breakdown: Breakdown, factor: str, one: Group, other: Group) -> Disparity | None:
    """In the groups' joint mix of age and sex. None without those, or if the two barely overlap."""
    factors = breakdown.factors.filter(sorted({"sex", "age"} - {factor}))
    if factors.columns.empty:
        return None
    cells = cell_keys((x.cat.codes.to_numpy() for _, x in factors.items()), len(factors))
    cells = cells.astype(np.int32)
    sizes = np.array([np.bincount(cells[x.rows], minlength=cells.max() + 1) for x in (one, other)])
    common = sizes.min(axis=0) >= SMALLEST_CELL
    if (sizes @ common / sizes.sum(axis=1)).max() < LEAST_OVERLAP:
        return None
    numbers, weights = np.cumsum(common, dtype=np.int32) - 1, sizes.sum(axis=0)[common].tolist()
    inside = (each.rows[common[cells[each.rows]]] for each in (one, other))
    first, second = (breakdown.standardised(x, numbers[cells[x]], weights) for x in inside)
    return Disparity(
        coded_difference=difference(first.coded, second.coded),
        corrected_difference=difference(first.corrected, second.corrected),
        coded_ratio=ratio(first.coded, second.coded),
        corrected_ratio=ratio(first.corrected, second.corrected),
    )
