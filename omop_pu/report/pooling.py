"""A network's pooled figures as sentences, tables and a paragraph of methods."""

from collections import Counter

from omop_pu.report import formats as f
from omop_pu.report.regressions import measure_name, reference_levels, reference_note
from omop_pu.report.tables.table import Cell, Column, Table
from omop_pu.results.comparison import CODED, HETEROGENEOUS, Comparison, Pooled, flattened
from omop_pu.results.estimate import Estimate

NAMES = {"ppv": "positive predictive value", "npv": "negative predictive value"}
SOURCES = {"review": "charts", "reference": "tests", "records": "records"}
KINDS = {
    "standardised": "standardised rates",
    "ratio": "prevalence ratios",
    "regression": "regression terms",
    "algorithm": "the algorithms' accuracy",
    "risk": "risks",
    "rate": "rates",
    "risk_ratio": "risk ratios",
    "rate_ratio": "rate ratios",
}
POOLING_WORKS = (
    "Paule RC, Mandel J. Consensus values and weighting factors. J Res Natl Bur Stand "
    "1982;87:377-385.",
    "Hartung J, Knapp G. A refined method for the meta-analysis of controlled clinical trials with "
    "binary outcome. Stat Med 2001;20:3875-3889.",
)
NOTE = (
    "“A new site” is the 95% prediction interval, and I² the share of the variation between sites "
    "that their intervals do not explain."
)


def rests_on(pool: Pooled) -> str:
    if pool.measure == CODED:
        return "the codes alone"
    return f.listed(SOURCES[x] for x in pool.bases) if pool.bases[1:] else f.BASES[pool.basis]


def subject(measure: str) -> str:
    """Name what the main figures are, with any unit."""
    return f"rate {f.PER_YEARS}" if measure == "rate" else measure


def style_of(measure: str, of_shares: f.Style) -> f.Style:
    return f.per_thousand if measure == "rate" else of_shares


def pooled_sentences(pool: Pooled) -> str:
    value = f"{'may be anywhere from' if pool.range_only else 'is'} "
    style = style_of(pool.kind, f.rough)
    value += f.interval(pool, pool.range_only, style)
    if len(pool.sites) == 1:
        return (
            f"At {pool.sites[0]}, the one site with charts, the prevalence from those alone, "
            f"without the records' prior, {value}."
        )
    differ = "no more than their intervals allow, which does not prove them alike"
    if pool.heterogeneity_p_value < HETEROGENEOUS:
        differ = "more than their intervals allow"
    return f.sentences(
        f"Over {len(pool.sites)} sites that rest on {rests_on(pool)}, the pooled "
        f"{subject(pool.kind)} {value}. The sites differ by {differ}.",
        f"A new site may lie anywhere from {f.limits(pool.prediction, style)} (the prediction "
        "interval)."
        if pool.prediction
        else "Two sites say little of how sites vary, which makes the interval wide.",
    )


def ratio_sentence(pool: Pooled) -> str:
    return (
        f"{_label(pool)}: the pooled {pool.measure} rate ratio is "
        f"{f.interval(pool, pool.range_only, f.ratio)}."
    )


def methods(found: Comparison) -> str:
    """Empty unless something was pooled."""
    if not (total := found.pooled):
        return ""
    used = [run.corrected for run in found.runs if run.name in total.sites and run.corrected]
    bases = [f"{f.BASES[x]} at {n}" for x, n in Counter(each.basis for each in used).items()]
    source = rests_on(total) if total.measure == CODED else f.listed(bases)
    scale = "log rates" if found.measure == "rate" else "log odds"
    others = dict.fromkeys(KINDS[each.kind] for each in found.pooled_figures)
    return f.sentences(
        f"The {found.measure} was estimated with omop-pu at {len(total.sites)} sites, from "
        f"{source}.",
        "Only aggregate results were shared.",
        total.left_out and f"The pool leaves out {f.listed(total.left_out)}.",
        f"The sites' {scale} were pooled by generalised least squares with a random effect for "
        "each site, whose variance was estimated as by Paule and Mandel (J Res Natl Bur Stand "
        "1982;87:377-385). Intervals use Student's t, after Hartung and Knapp (Stat Med "
        "2001;20:3875-3889).",
        total.bases != ["review"]
        and total.measure != CODED
        and "Estimates from records, and those from tests, were each taken to share a bias as "
        "uncertain as their intervals, which does not average out.",
        total.basis != "records"
        and "records" in total.bases
        and found.measure == "prevalence"
        and "Where a site shared its estimates from records and from charts or tests apart, both "
        "entered, and their difference informed the records' bias at every site.",
        others
        and f"{f.capital(f.listed(others))} were pooled likewise from each site's one estimate, "
        "with shares as log odds and ratios as logarithms.",
    )


def pooled_tables(found: Comparison) -> dict[str, Table]:
    kinds = {
        "pooled": (f"The pooled {subject(found.measure)}", [*found.totals, *found.pooled_strata]),
        "pooled_figures": ("The other pooled figures", found.pooled_figures),
    }
    of_new_cases = found.measure == "rate"
    return {
        name: _table(caption, pools, of_new_cases)
        for name, (caption, pools) in kinds.items()
        if pools
    }


def _table(caption: str, pools: list[Pooled], of_new_cases: bool) -> Table:
    frame = flattened(pools).assign(
        label=[_label(each) for each in pools],
        site_count=[len(each.sites) for each in pools],
        row=range(len(pools)),
    )
    cells = [_cells(each) for each in pools]

    def column(heading: str) -> Column:
        return lambda row: cells[row["row"]][heading]

    shown = [x for x in cells[0] if x != "From codes" or any(each.of_codes for each in pools)]
    return Table(
        f"{caption}, with 95% intervals.",
        frame,
        {heading: column(heading) for heading in shown},
        f.sentences(NOTE, *_left_out_terms(pools)),
        layout="wide",
        group=lambda row: _heading(pools[row["row"]], of_new_cases),
    )


def _left_out_terms(pools: list[Pooled]) -> list[str]:
    return [
        f"“{pool.term}” leaves out {site}, since {reason}."
        for pool in pools
        if pool.term
        for site, reason in pool.left_out.items()
    ]


def _cells(pool: Pooled) -> dict[str, Cell]:
    def style(value: float | None) -> str:
        if pool.kind == "rate":
            return f.per_thousand(value)
        if pool.scale == "share":
            # Two digits would show a specificity of 99.7% as 100%.
            return f.percent(value) if pool.kind == "algorithm" else f.rough(value)
        return f"{value:.{4 if pool.kind == 'regression' else 3}g}"

    def cell(value: Estimate | None, range_only: bool, gap: str = "") -> Cell:
        if not value or range_only:
            return Cell(f.limits(value, style) if value else gap)
        return Cell(style(value.estimate), f"({f.limits(value, style)})")

    return {
        "Figure": Cell(_label(pool), f"rests on {rests_on(pool)}"),
        "Sites": Cell(
            str(len(pool.sites)), f"without {f.listed(pool.left_out)}" * bool(pool.left_out)
        ),
        "From codes": cell(pool.of_codes, False),
        "Pooled": cell(pool, pool.range_only),
        "A new site": cell(pool.prediction, True, "needs three sites"),
        "I²": Cell(f"{pool.i_squared:.0%}" if len(pool.sites) > 1 else ""),
    }


def _heading(pool: Pooled, of_new_cases: bool) -> str:
    if pool.kind == "regression":
        return f"Each adjusted {measure_name(pool.measure or '', of_new_cases)} of “{pool.name}”"
    if pool.kind.startswith(("risk", "rate")):
        unit = f.PER_YEARS if pool.kind == "rate" else pool.name
        return f.capital(f.sentences(pool.measure, KINDS[pool.kind], unit))
    return f"The algorithm “{pool.name}”" if pool.name else f.capital(KINDS.get(pool.kind, ""))


def _label(pool: Pooled) -> str:
    if pool.kind == "algorithm" and pool.measure:
        return f.capital(NAMES.get(pool.measure, pool.measure))
    if pool.term:
        return f.sentences(pool.term, reference_note(reference_levels(pool.reference)))
    against = ", ".join(f.level_name(*each) for each in pool.reference.items())
    return f"{f.label(pool.levels)} against {against}" if against else f.label(pool.levels)
