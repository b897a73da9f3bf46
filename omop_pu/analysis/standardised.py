"""A stratum's prevalence in the study's standard population."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from omop_pu.analysis.breakdown import Breakdown, Cell
from omop_pu.estimation.inputs import Flags, Integers
from omop_pu.results.models import Estimate, Prevalence, Range, Standardised
from omop_pu.study.strata import StandardCell
from omop_pu.validation.answers.calibrated import CalibratedTotal
from omop_pu.validation.standardisation import OUTSIDE, person_weights, standardise
from omop_pu.validation.subgroups import Subgroup

FEW_CELLS = 4


def standardised(
    breakdown: Breakdown,
    levels: dict[str, str],
    crude: Prevalence,
    standard: Sequence[StandardCell],
    min_age: int,
) -> Standardised | None:
    """A stratum of one sex is standardised by age alone. One of an age group is not at all."""
    sex = levels.get("sex")
    used = [
        cell
        for cell in standard
        if cell.weight_from(min_age) and (sex is None or cell.sex in (None, sex))
    ]
    if "age" in levels or not standard:
        return None
    if not used:
        return Standardised(why_not="The standard population has nobody of this sex and age.")
    own = breakdown.by(*levels)[tuple(levels.values())]
    persons = breakdown.persons.iloc[own.rows]
    sexes = {cell.sex for cell in used}
    if None not in sexes and persons["sex"].isin({"female", "male"} - sexes).any():
        return Standardised(
            why_not="The standard population has one sex only, and these persons include the "
            "other. Give it both sexes, or none."
        )
    cells = np.full(len(persons), OUTSIDE)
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
    weights, coded = (
        np.array([cell.weight_from(min_age) for cell in used]),
        breakdown.labels[own.rows],
    )
    as_coded = Estimate.model_validate(standardise(cells, weights, coded))
    smallest = _smallest_count(cells, coded)
    headline, plausible = crude.corrected, crude.plausible
    if not (headline and plausible and headline.estimate and headline.lower and headline.upper):
        return Standardised(coded=as_coded, smallest_count=smallest)
    if isinstance(model := breakdown.model, CalibratedTotal):
        group = model.subgroup(own.rows, len(cells) * person_weights(cells, weights))
        if not group.estimable:
            return Standardised(coded=as_coded, smallest_count=smallest)
        found, floor = group.prevalence, 0.0
    else:
        ppv, groups = crude.positive_predictive_value, sensitivity_groups(breakdown, levels, own)
        found = standardise(cells, weights, coded, groups).scaled(ppv)
        floor = ppv * (as_coded.estimate or 0)
    # Weighting cannot remove the errors that all groups share.
    scale = found.estimate / headline.estimate
    lower = min(found.lower, scale * headline.lower)
    upper = min(1.0, max(found.upper, scale * headline.upper))
    return Standardised(
        coded=as_coded,
        corrected=Estimate.model_validate(replace(found, lower=lower, upper=upper)),
        plausible=Range(
            lower=max(lower * min(1, plausible.lower / headline.lower), floor),
            upper=min(1.0, upper * plausible.upper / headline.upper),
        ),
        smallest_count=smallest,
    )


def _smallest_count(cells: Integers, coded: Flags) -> int:
    """The interval can give away the smallest cell's size, and the rate a few cells' coded."""
    inside = cells != OUTSIDE
    counts = [np.bincount(cells[inside])]
    if len(counts[0]) <= FEW_CELLS:
        counts += [np.bincount(cells[inside & each]) for each in (coded, ~coded)]
    return min(int(count) for count in np.concatenate(counts) if count)


def sensitivity_groups(
    breakdown: Breakdown, levels: dict[str, str], own: Cell
) -> list[tuple[Integers, Subgroup]]:
    """The stratum's groups by sex and age. Those too small to estimate take the stratum's own."""
    names = [
        *levels,
        *(name for name in ("sex", "age") if name in breakdown.factors and name not in levels),
    ]
    groups = [
        (np.searchsorted(own.rows, cell.rows), cell.group)
        for key, cell in breakdown.by(*names).items()
        if key[: len(levels)] == tuple(levels.values()) and cell.group.estimable
    ]
    rest = np.ones(len(own.rows), dtype=bool)
    for rows, _ in groups:
        rest[rows] = False
    return [*groups, (np.flatnonzero(rest), own.group)]
