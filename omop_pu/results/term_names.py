"""Reads the names of regression terms, and deduces from them what earlier releases did not store.

A name joins its factors with colons, and gives a level as in `race[T.White]:age`.
"""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from omop_pu.results.models import Characteristic, Regression
from omop_pu.study.groups import factor_of
from omop_pu.tables.table import column_key

# A factor's code, and then the level or the column of a spline, if any.
_PART = re.compile(r"(?P<factor>\w+|[\w.]+\(.*?\))(?:\[(?P<level>.*?)\])?(?::(?=[\w.]+)|$)")
_TEXT = r""""[^"]*"|'[^']*'"""
_NAMED_REFERENCE = re.compile(rf"Treatment\((?:reference ?= ?)?({_TEXT})\)")
_VARIABLE = re.compile(rf"Q\(({_TEXT})\)|{_TEXT}|\b([^\W\d]\w*)\b(?![(.]|\s*=[^=])")
_CONTRAST = "T."


def parts_of(name: str) -> dict[str, str | None]:
    """The factors of a term, each with what stands in its brackets."""
    return {part["factor"]: part["level"] for part in _PART.finditer(name)}


def stored_smallest_group(regression: Regression, name: str) -> int | None:
    """A term's smallest count, if the counts of an earlier release can tell.

    They can for a variable that enters once and alone. Its reference level is then whoever is in
    none of its other levels.
    """
    parts = parts_of(name)
    if len(parts) != 1:
        return None
    [(factor, level)] = parts.items()
    variables = _variables(factor)
    others = {code for each in regression.terms for code in parts_of(each)} - {factor}
    if len(variables) != 1 or any(variables & _variables(code) for code in others):
        return None
    siblings = [each for each in regression.terms if factor in parts_of(each)]
    if any(len(parts_of(each)) > 1 or not regression.terms[each].counts for each in siblings):
        return None
    if level is not None and not level.startswith(_CONTRAST):
        return None
    # As [term, by code or by outcome, below or above the term's mean, no or yes].
    counts = np.array([regression.terms[each].counts for each in siblings]).reshape(-1, 2, 2, 2)
    reference = counts[0].sum(axis=1) - counts[:, :, 1].sum(axis=0)
    groups = np.concatenate([reference, counts[siblings.index(name), :, 1]])
    return min([int(groups[groups > 0].min()), *_least_disagreements(regression, name, siblings)])


def _least_disagreements(regression: Regression, name: str, siblings: list[str]) -> Iterator[int]:
    """How few persons may tell a term from another variable's. Together, the two contrast those."""
    own = np.reshape(regression.terms[name].counts[:4], (2, 2))
    for other, term in regression.terms.items():
        if other not in siblings:
            for side in np.reshape(term.counts[:4], (-1, 2)):
                yield max(int(np.abs(own[1] - side).sum()), 1)


def _variables(factor: str) -> set[str]:
    spelled = (quoted[1:-1] or bare for quoted, bare in _VARIABLE.findall(factor))
    return {column_key(name) for name in spelled if name}


def references_of(
    regression: Regression, name: str, table_one: Sequence[Characteristic]
) -> Mapping[str, str] | None:
    """The reference levels on which a term depends. None if they are neither stored nor certain."""
    if (stored := regression.terms[name].reference) is not None:
        return stored
    if regression.hidden and re.search(r"[*:/]", regression.formula):
        return None
    own = parts_of(name).keys()
    references = {}
    for parts in map(parts_of, regression.terms):
        if not own <= parts.keys():
            continue
        for factor, level in parts.items():
            if level and level.startswith(_CONTRAST) and not _is_comparison(factor, level):
                reference = _deduced_reference(regression, factor, table_one)
                if reference is None:
                    return None
                references[factor] = reference
    return references


def _is_comparison(factor: str, level: str) -> bool:
    return level == f"{_CONTRAST}True" and not factor.startswith("C(")


def _deduced_reference(
    regression: Regression, factor: str, table_one: Sequence[Characteristic]
) -> str | None:
    """The level that the formula names, or else the one level of Table 1 that has no term."""
    if named := _NAMED_REFERENCE.search(factor):
        return named[1][1:-1]
    plain = re.fullmatch(r"(?:C\()?(\w+)\)?", factor)
    if regression.hidden or not plain:
        return None
    variable = factor_of(column_key(plain[1]))
    levels = {row.level for row in table_one if row.factor == variable}
    with_term = {parts_of(each).get(factor) for each in regression.terms} - {None}
    contrasted = {str(level).removeprefix(_CONTRAST) for level in with_term}
    rest = levels - contrasted
    return rest.pop() if len(rest) == 1 and contrasted <= levels else None


def with_levels_exchanged(name: str, factor: str, reference: str) -> tuple[str, str] | None:
    """For a factor's main effect: the name of the opposite contrast, and that one's reference."""
    parts = parts_of(name)
    level = parts.get(factor)
    if len(parts) != 1 or not level or not level.startswith(_CONTRAST):
        return None
    return f"{factor}[{_CONTRAST}{reference}]", level.removeprefix(_CONTRAST)
