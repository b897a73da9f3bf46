"""Finds the estimands that several sites have in common, and pools each."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from omop_pu.pooling.estimands import Estimand, SiteEstimate, site_estimates
from omop_pu.pooling.random_effects import Measurement, Pool, pool
from omop_pu.pooling.site_terms import why_unlike
from omop_pu.results.comparison import CODED, Pooled, Scale
from omop_pu.results.estimate import Estimate
from omop_pu.results.models import Basis, SharedResults, Stratum
from omop_pu.results.rows import EstimateRow, levels_key

Runs = Mapping[str, SharedResults]
BySite = Mapping[str, SiteEstimate]

BASES: tuple[Basis, ...] = ("review", "reference", "records")
"""The best comes first."""
TOTAL = Estimand("prevalence")


def pooled_figures(runs: Runs) -> tuple[list[Pooled], list[Pooled]]:
    """Pool every estimand that two sites have, and then the total from each basis alone."""
    estimates = _by_estimand(runs)
    shared = {estimand: sites for estimand, sites in estimates.items() if len(sites) > 1}
    pools = [_pooled(estimand, sites, runs) for estimand, sites in shared.items()]
    return pools, _totals_by_basis(shared.get(TOTAL, {}), runs)


def why_not(results: SharedResults | Stratum) -> str | None:
    """Say why there is no corrected estimate, if there is none."""
    if results.prevalence.corrected or (results.incidence and results.incidence.rate.corrected):
        return None
    if any(warning.code == "coded_outcomes" for warning in results.warnings):
        return "no chart was read"
    is_hidden = any(warning.code == "small_cells" for warning in results.warnings)
    return "it is hidden for a small count" if is_hidden else "it is not estimable"


def _by_estimand(runs: Runs) -> dict[Estimand, dict[str, SiteEstimate]]:
    estimates: dict[Estimand, dict[str, SiteEstimate]] = defaultdict(dict)
    for site, results in runs.items():
        for estimand, estimate in site_estimates(results):
            # A site's reference is its largest group, which need not be another site's.
            opposite = estimand.opposite()
            if opposite and opposite in estimates:
                estimates[opposite][site] = estimate.inverted(estimand.scale)
            else:
                estimates[estimand][site] = estimate
    return estimates


def _totals_by_basis(totals: BySite, runs: Runs) -> list[Pooled]:
    """Pool each site's best source with those of the same basis."""
    best_sources = {site: estimate.sources[0] for site, estimate in totals.items()}
    pools = []
    for basis in BASES:
        sites = {
            site: SiteEstimate([row]) for site, row in best_sources.items() if row.basis == basis
        }
        # Charts are worth showing beside the pool even from one site.
        least_sites = 1 if basis == "review" else 2
        if len(sites) >= least_sites:
            pools.append(_pooled(TOTAL, sites, runs))
    return pools


def _pooled(estimand: Estimand, sites: BySite, runs: Runs) -> Pooled:
    measurements = {site: list(map(_measurement, each.sources)) for site, each in sites.items()}
    corrected = pool(measurements, estimand.scale)
    coded = _pool_of_codes(sites, estimand.scale)
    sources = [row for estimate in sites.values() for row in estimate.sources]
    bases = [basis for basis in BASES if any(row.basis == basis for row in sources)]
    bases = bases or ["records"]
    range_only = bases == ["records"] and any(row.range_only for row in sources)
    if estimand.is_contrast and range_only:
        corrected = _as_range(corrected, coded, estimand.scale)
    absent = {site: results for site, results in runs.items() if site not in sites}
    return Pooled(
        **dict(corrected.mean),
        kind=estimand.kind,
        scale=estimand.scale,
        levels=dict(estimand.levels),
        reference=dict(estimand.reference),
        name=estimand.name,
        term=estimand.term,
        measure=estimand.measure,
        basis=bases[0],
        bases=bases,
        range_only=range_only,
        of_codes=coded,
        sites=list(sites),
        left_out={site: _why_left_out(estimand, results) for site, results in absent.items()},
        prediction=corrected.prediction,
        tau_squared=corrected.tau_squared,
        i_squared=corrected.i_squared,
        heterogeneity_p_value=corrected.heterogeneity_p_value,
    )


def _measurement(row: EstimateRow) -> Measurement:
    # Counts, like charts, have sampling error and no shared bias.
    return Measurement(row.interval, "review" if row.basis == "counts" else row.basis)


def _pool_of_codes(sites: BySite, scale: Scale) -> Estimate | None:
    """Pool the estimates from codes alone, if every site has one."""
    coded = {site: [_measurement(each.coded)] for site, each in sites.items() if each.coded}
    return pool(coded, scale).mean if len(coded) == len(sites) else None


def _as_range(contrast: Pool, coded: Estimate | None, scale: Scale) -> Pool:
    """Widen a contrast from records alone to cover no difference and the coded contrast.

    Records cannot tell a difference in disease from one in coding, at any number of sites. The
    shared bias does not ensure that: where ranges differ in width, the excess averages out.
    """
    covered = [0.0 if scale == "difference" else 1.0]
    if coded and coded.estimate is not None:
        covered.append(coded.estimate)

    def widened(interval: Estimate) -> Estimate:
        estimate, lower, upper = interval.ends
        return Estimate.of([estimate, min(lower, *covered), max(upper, *covered)])

    prediction = widened(contrast.prediction) if contrast.prediction else None
    return replace(contrast, mean=widened(contrast.mean), prediction=prediction)


def _why_left_out(estimand: Estimand, results: SharedResults) -> str:
    if estimand.kind == "regression" and (reason := why_unlike(estimand.term_key, results)):
        return reason
    if estimand.measure == CODED:
        return "it has no such figure, or defines it otherwise"
    if estimand.kind != "prevalence":
        return why_not(results) or "it has no such figure, or defines it otherwise"
    if not estimand.levels:
        return why_not(results) or "its estimate has another basis"
    for stratum in results.strata:
        if levels_key(stratum.levels) == estimand.levels and (reason := why_not(stratum)):
            return reason
    return "it has no such stratum"
