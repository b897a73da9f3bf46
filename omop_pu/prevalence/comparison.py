"""Sets shared results side by side, and checks that those of several sites can be pooled."""

import json
import re
from collections.abc import Iterator
from itertools import combinations
from typing import Any
from zlib import crc32

from omop_pu.core.errors import InputError
from omop_pu.core.notice import Notice
from omop_pu.prevalence.network import Runs, pooled_figures, why_not
from omop_pu.prevalence.site_terms import unlike_terms
from omop_pu.results.comparison import HETEROGENEOUS, ComparedRun, Comparison, Pooled
from omop_pu.results.models import SharedResults
from omop_pu.results.warnings import notice

DEFINITION = ("period.", "population.", "condition.", "source", "strata.groups.", "pack.digest")
# A group or a pack must agree only among the sites that have it.
OPTIONAL = re.compile(r"strata\.groups\.[^.]*\.|pack\.|")
# A site's own knowledge, or its own number for a cohort, and so no part of what is measured.
OF_THE_SITE = ("positive_predictive_value", "cohort_table.id", "condition.name", "condition.preset")
LONGEST_VALUE = 60


def compared(runs: Runs, pooling: bool) -> Comparison:
    settings = {name: dict(_settings(results)) for name, results in runs.items()}
    keys = dict.fromkeys(key for each in settings.values() for key in each)
    differing = [key for key in keys if len({repr(x.get(key)) for x in settings.values()}) > 1]
    if not all(x.study and x.study.pack for x in runs.values()) and not pooling:
        # A variant of a packed study differs in its settings, and not for lacking a pack.
        differing = [key for key in differing if not key.startswith("pack.")]
    rows = [
        ComparedRun(
            name=name,
            persons=results.population.persons,
            coded=results.prevalence.coded,
            corrected=results.prevalence.corrected,
            condition=results.study.condition.label if results.study else None,
            period=f"{results.study.period.start} to {results.study.period.end}"
            if results.study
            else None,
            verdict=results.verdict,
            why_not=why_not(results),
            settings={key: _spelled(settings[name].get(key)) for key in differing},
        )
        for name, results in runs.items()
    ]
    found = Comparison(runs=rows, differences=differing, warnings=list(_overlaps(runs)))
    if not pooling:
        return found
    _refuse_unlike(settings, differing)
    _refuse_repeats(runs)
    figures, by_basis = pooled_figures(runs)
    rates = [x for x in figures if x.kind == "prevalence"]
    total = next((x for x in rates if not x.levels), None)
    warnings = [*found.warnings, *_pool_warnings(runs, total)]
    levels = {frozenset(x.levels.items()): x.levels for run in runs.values() for x in run.strata}
    unpooled = [x for x in levels.values() if all(x != each.levels for each in rates)]
    if total and unpooled:
        named = [", ".join(f"{key} {level}" for key, level in x.items()) for x in unpooled]
        warnings.append(notice("strata_not_pooled", strata=named))
    if terms := unlike_terms(runs):
        warnings.append(notice("terms_not_pooled", terms=terms))
    return found.model_copy(
        update={
            "pooled": total,
            "pooled_by_basis": by_basis,
            "pooled_strata": [x for x in rates if x.levels],
            "pooled_figures": sorted(
                (x for x in figures if x.kind != "prevalence"), key=lambda x: (x.kind, x.name or "")
            ),
            "warnings": warnings,
        }
    )


def _settings(results: SharedResults) -> Iterator[tuple[str, Any]]:
    """Each by its key in the study file, where it has one."""

    def flat(value: Any, key: str) -> Iterator[tuple[str, Any]]:
        if isinstance(value, dict):
            for name, each in value.items():
                yield from flat(each, f"{key}.{name}".lstrip("."))
        elif value is not None:
            # The order of a list of codes means nothing.
            yield key, sorted(value, key=json.dumps) if isinstance(value, list) else value

    yield "source", "a CDM" if results.study else "a table"
    if results.study:
        yield from flat(results.study.model_dump(mode="json", exclude={"name", "report"}), "")
    if headline := results.prevalence.corrected:
        yield from {"basis": headline.basis, "method": headline.method}.items()
    yield "sampled", _is_sampled(results)
    yield "seed", results.seed
    yield "version", results.versions.get("omop-pu")


def _is_sampled(results: SharedResults) -> bool:
    return any(warning.code == "sampled" for warning in results.warnings)


def _spelled(value: Any) -> str:
    if isinstance(value, list):
        text = ", ".join(map(_spelled, value)) or "none"
        # The checksum keeps two long lists apart that start alike.
        short = f"{text[:LONGEST_VALUE]}... ({len(value)} in all, #{crc32(text.encode()):08x})"
        return text if len(text) <= LONGEST_VALUE else short
    return "none" if value is None else value if isinstance(value, str) else json.dumps(value)


def _overlaps(runs: Runs) -> Iterator[Notice]:
    """Runs on one database have one source, and start from the same number of persons."""

    def start(results: SharedResults) -> int | None:
        return results.attrition[0].remaining if results.attrition else results.population.persons

    alike = {
        name
        for pair in combinations(runs.items(), 2)
        if _alike(one := pair[0][1], other := pair[1][1], start) and one.source == other.source
        if _same_site(one, other) or one.study != other.study or any(map(_is_sampled, (one, other)))
        for name, _ in pair
    }
    if alike:
        yield notice("same_persons", runs=[name for name in runs if name in alike])


def _same_groups(one: SharedResults, other: SharedResults) -> bool:
    """Whether every group that both have, such as the women, has as many persons and coded."""
    counts = [
        {
            (getattr(row, "factor", ""), getattr(row, "level", ""), name): getattr(row, name)
            for row in (run.population, *run.characteristics, *run.profile)
            for name in ("persons", "coded")
        }
        for run in (one, other)
    ]
    slack, keys = _slack(one, other), counts[0].keys() & counts[1].keys()
    pairs = [(counts[0][key], counts[1][key]) for key in keys]
    return all(abs(a - b) <= slack for a, b in pairs if a is not None and b is not None)


def _slack(one: SharedResults, other: SharedResults) -> float:
    """How far apart different roundings of one count can be."""
    steps = {one.round_counts_to, other.round_counts_to}
    return sum(steps) / 2 if len(steps) > 1 else 0


def _alike(one: SharedResults, other: SharedResults, count: Any) -> bool:
    a, b = count(one), count(other)
    return a is not None and b is not None and abs(a - b) <= _slack(one, other)


def _refuse_unlike(settings: dict[str, dict[str, Any]], differing: list[str]) -> None:
    for key in (x for x in differing if x.startswith(DEFINITION) and not x.endswith(OF_THE_SITE)):
        owner = OPTIONAL.findall(key)[0]
        (first, value), *others = (
            (name, _spelled(own.get(key)))
            for name, own in settings.items()
            if any(each.startswith(owner) for each in own)
        )
        for name, other in (each for each in others if each[1] != value):
            raise InputError(
                f"These runs measure different things, so they cannot be pooled: {key} is "
                f"{value} in {first} and {other} in {name}. "
                "Run one study file or pack at every site, or leave out --pool."
            )


def _same_site(one: SharedResults, other: SharedResults) -> bool:
    """By the digest of their persons. A table or an older share has only its counts."""
    if one.site_digest and other.site_digest:
        return one.site_digest == other.site_digest
    # Rounded counts can agree by chance, which the numbers of features would not do too.
    exact = max(one.round_counts_to, other.round_counts_to) <= 1
    same_features = one.features_by_domain == other.features_by_domain
    return _same_groups(one, other) and (same_features or exact)


def _refuse_repeats(runs: Runs) -> None:
    for (name, one), (other_name, other) in combinations(runs.items(), 2):
        if one.population.coded and _same_site(one, other):
            same = "persons" if one.site_digest and other.site_digest else "numbers of persons"
            raise InputError(
                f"{name} and {other_name} have the same {same} and coded persons, so they seem to "
                "be one site, which would count twice. Give each site once."
            )


def _pool_warnings(runs: Runs, total: Pooled | None) -> Iterator[Notice]:
    if not total:
        yield notice("too_few_sites")
        return
    if total.left_out:
        yield notice("sites_left_out", sites=[f"{k} ({why})" for k, why in total.left_out.items()])
    if total.heterogeneity_p_value < HETEROGENEOUS:
        yield notice("sites_differ")
    if total.basis == "records":
        yield notice("pooled_from_records")
    if any(
        not x.study or x.study.condition.cohort_table or x.study.population.cohort_table
        for x in runs.values()
    ):
        yield notice("definition_unchecked")
