"""Sets shared results side by side, and pools those of several sites."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from omop_pu.core.errors import InputError
from omop_pu.core.notice import Notice
from omop_pu.pooling.network import Runs, pooled_figures, why_not
from omop_pu.pooling.same_persons import overlapping_runs, refuse_repeated_sites
from omop_pu.pooling.settings import (
    differing_keys,
    refuse_different_definitions,
    settings_of,
    spelled,
)
from omop_pu.pooling.site_terms import unlike_terms
from omop_pu.results.comparison import (
    CODED,
    CORRECTED,
    HETEROGENEOUS,
    ComparedRun,
    Comparison,
    Pooled,
)
from omop_pu.results.estimate import Estimate
from omop_pu.results.faults import urgent_faults
from omop_pu.results.models import Headline, SharedResults
from omop_pu.results.rows import levels_key
from omop_pu.results.warnings import notice
from omop_pu.study.follow_up import COHORT_END
from omop_pu.study.model import Study


def compared(runs: Runs, pooling: bool) -> Comparison:
    """Compare runs. With `pooling` they are taken for the sites of one study."""
    measure = _measure(runs)
    settings = {name: settings_of(results) for name, results in runs.items()}
    differing = differing_keys(settings)
    all_packed = all(results.study and results.study.pack for results in runs.values())
    if not all_packed and not pooling:
        # A variant of a packed study differs in its settings, and not for lacking a pack.
        differing = [key for key in differing if not key.startswith("pack.")]
    rows = []
    for name, results in runs.items():
        own_settings = {key: spelled(settings[name].get(key)) for key in differing}
        rows.append(_compared_run(name, results, own_settings))
    warnings = []
    if overlapping := overlapping_runs(runs):
        warnings.append(notice("same_persons", runs=overlapping))
    if not pooling:
        return Comparison(measure=measure, runs=rows, differences=differing, warnings=warnings)

    refuse_different_definitions(settings, differing)
    refuse_repeated_sites(runs)
    pools, by_basis = pooled_figures(runs)
    main = _main_pools(pools, measure)
    others = [each for each in pools if each not in main]
    total = next((each for each in main if not each.levels), None)
    strata = [each for each in main if each.levels]
    warnings += _pooling_warnings(runs, total, strata)
    if terms := unlike_terms(runs):
        warnings.append(notice("terms_not_pooled", terms=terms))
    return Comparison(
        measure=measure,
        runs=rows,
        differences=differing,
        pooled=total,
        pooled_by_basis=by_basis,
        pooled_strata=strata,
        pooled_figures=sorted(others, key=_heading),
        warnings=warnings,
    )


def _measure(runs: Runs) -> Literal["prevalence", "rate"]:
    with_follow_up = [name for name, results in runs.items() if results.time_at_risk]
    if with_follow_up and len(with_follow_up) < len(runs):
        raise InputError(
            f"{with_follow_up[0]} is a study of new cases, and another run is of a prevalence. "
            "Compare each kind by itself."
        )
    return "rate" if with_follow_up else "prevalence"


def _main_pools(pools: Sequence[Pooled], measure: str) -> list[Pooled]:
    """Choose the prevalences, or the corrected rates, or without those the coded rates."""
    own = [each for each in pools if each.kind == measure]
    corrected = [each for each in own if each.measure == CORRECTED]
    return corrected or own


def _heading(pool: Pooled) -> tuple[str, str, bool]:
    return pool.kind, pool.name or "", pool.measure == CODED


def _main_estimates(results: SharedResults) -> tuple[Estimate, Headline | None]:
    if results.incidence is None:
        return results.prevalence.coded, results.prevalence.corrected
    rate = results.incidence.rate
    coded = rate.coded or Estimate()
    if rate.corrected is None:
        return coded, None
    method = "review" if results.basis == "review" else "stated"
    return coded, Headline(**dict(rate.corrected), method=method, basis=results.basis)


def _compared_run(name: str, results: SharedResults, settings: Mapping[str, str]) -> ComparedRun:
    study = results.study
    coded, corrected = _main_estimates(results)
    return ComparedRun(
        name=name,
        persons=results.population.persons,
        coded=coded,
        corrected=corrected,
        condition=study.condition.label if study else None,
        period=_period(study) if study else None,
        verdict=results.verdict,
        why_not=why_not(results),
        faults=urgent_faults(results.warnings),
        settings=dict(settings),
    )


def _period(study: Study) -> str:
    period = f"{study.period.start} to {study.period.end}"
    if not (follow_up := study.follow_up):
        return period
    start, end, washout = follow_up.days
    last = "the end of the entry" if end == COHORT_END else f"day {end}"
    return (
        f"index dates from {period}, at risk from day {start} to {last}, washout of {washout} days"
    )


def _pooling_warnings(
    runs: Runs, total: Pooled | None, strata: Sequence[Pooled]
) -> Iterator[Notice]:
    if not total:
        yield notice("too_few_sites")
        return
    if total.left_out:
        reasons = [f"{site} ({reason})" for site, reason in total.left_out.items()]
        yield notice("sites_left_out", sites=reasons)
    if total.heterogeneity_p_value < HETEROGENEOUS:
        yield notice("sites_differ")
    if total.basis == "records" and total.kind == "prevalence":
        yield notice("pooled_from_records")
    horizons = {x.time_at_risk.risk_days for x in runs.values() if x.time_at_risk}
    if len(horizons) > 1:
        yield notice("risks_not_pooled", days=min(horizons))
    if not all(map(_shares_its_definition, runs.values())):
        yield notice("definition_unchecked")
    if unpooled := _unpooled_strata(runs, strata):
        yield notice("strata_not_pooled", strata=unpooled)


def _shares_its_definition(results: SharedResults) -> bool:
    """A table's label and a cohort table were defined elsewhere."""
    study = results.study
    return bool(study and not study.condition.cohort_table and not study.population.cohort_table)


def _unpooled_strata(runs: Runs, pools: Sequence[Pooled]) -> list[str]:
    """Name the strata that some site has and no pool describes."""
    pooled = {levels_key(each.levels) for each in pools}
    names = {}
    for results in runs.values():
        for stratum in results.strata:
            parts = [f"{factor} {level}" for factor, level in stratum.levels.items()]
            names[levels_key(stratum.levels)] = ", ".join(parts)
    return [name for levels, name in names.items() if levels not in pooled]
