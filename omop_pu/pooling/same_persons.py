"""Tells from shared results whether two runs studied the same persons."""

from collections.abc import Mapping
from itertools import combinations

from omop_pu.core.errors import InputError
from omop_pu.pooling.settings import is_sampled
from omop_pu.results.models import SharedResults


def overlapping_runs(runs: Mapping[str, SharedResults]) -> list[str]:
    """Name the runs that seem to share their persons with another."""
    overlapping = set()
    for name, other_name in combinations(runs, 2):
        if _overlap(runs[name], runs[other_name]):
            overlapping |= {name, other_name}
    return [name for name in runs if name in overlapping]


def refuse_repeated_sites(runs: Mapping[str, SharedResults]) -> None:
    """Refuse a site that would count twice."""
    for name, other_name in combinations(runs, 2):
        one = runs[name]
        other = runs[other_name]
        if one.population.coded and _same_site(one, other):
            same = "persons" if one.site_digest and other.site_digest else "numbers of persons"
            raise InputError(
                f"{name} and {other_name} have the same {same} and coded persons, so they seem to "
                "be one site, which would count twice. Give each site once."
            )


def _overlap(one: SharedResults, other: SharedResults) -> bool:
    """Runs on one database have one source, and start from the same number of persons."""
    size = _source_population(one)
    other_size = _source_population(other)
    if size is None or other_size is None or one.source != other.source:
        return False
    if abs(size - other_size) > _rounding_tolerance(one, other):
        return False
    # One study on all of one database would have found the same persons.
    may_select_others = one.study != other.study or is_sampled(one) or is_sampled(other)
    return may_select_others or _same_site(one, other)


def _source_population(results: SharedResults) -> int | None:
    return results.attrition[0].remaining if results.attrition else results.population.persons


def _same_site(one: SharedResults, other: SharedResults) -> bool:
    """Tell by the digest of their persons. A table or an older share has only its counts."""
    if one.site_digest and other.site_digest:
        return one.site_digest == other.site_digest
    # Rounded counts can agree by chance, which the numbers of features would not do too.
    is_exact = max(one.round_counts_to, other.round_counts_to) <= 1
    same_features = one.features_by_domain == other.features_by_domain
    return _same_group_counts(one, other) and (same_features or is_exact)


def _same_group_counts(one: SharedResults, other: SharedResults) -> bool:
    """Tell whether each group that both have, such as the women, has as many persons and coded."""
    counts = _group_counts(one)
    other_counts = _group_counts(other)
    tolerance = _rounding_tolerance(one, other)
    common = counts.keys() & other_counts.keys()
    return all(abs(counts[key] - other_counts[key]) <= tolerance for key in common)


def _group_counts(results: SharedResults) -> dict[tuple[str, ...], int]:
    """Give the counts of Table 1 that are not hidden."""
    counts: dict[tuple[str, ...], int | None] = {
        ("persons",): results.population.persons,
        ("coded",): results.population.coded,
    }
    for row in (*results.characteristics, *results.profile):
        counts["persons", row.factor, row.level] = row.persons
        counts["coded", row.factor, row.level] = row.coded
    return {key: count for key, count in counts.items() if count is not None}


def _rounding_tolerance(one: SharedResults, other: SharedResults) -> float:
    """Give the distance by which different roundings of one count can lie apart."""
    if one.round_counts_to == other.round_counts_to:
        return 0
    return (one.round_counts_to + other.round_counts_to) / 2
