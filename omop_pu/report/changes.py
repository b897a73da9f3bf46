"""What new answers have changed in a run's results, in sentences."""

from collections.abc import Callable, Iterator

from omop_pu.report import findings, formats as f, incidence_findings
from omop_pu.results.estimate import Estimate
from omop_pu.results.models import SharedResults

FIGURES: dict[str, Callable[[SharedResults], Estimate | None]] = {
    "Corrected prevalence": lambda results: results.prevalence.corrected,
    "Design-based estimate": lambda results: results.prevalence.design_based,
    "Sensitivity of the codes": lambda results: results.prevalence.coding_sensitivity_interval,
    "PPV of the codes": lambda results: results.prevalence.positive_predictive_value_interval,
}


OF_NEW_CASES: dict[str, Callable[[SharedResults], Estimate | None]] = {
    "Corrected risk": lambda results: incidence_findings.of(results).risk.corrected,
    **{title: figure_of for title, figure_of in FIGURES.items() if title.endswith("codes")},
}


def changes(before: SharedResults, after: SharedResults) -> list[str]:
    """Give a line for each main figure that has moved, and for what followed it."""
    lines = list(_figures(before, after)) or ["The estimate has not changed."]
    if after.regressions and after.prevalence != before.prevalence:
        lines.append(f"Regressions that were fitted again: {len(after.regressions)}.")
    if before.verdict != after.verdict:
        lines.append(f"The verdict was {f.VERDICTS[before.verdict]}.")
    standing = {warning.code for warning in after.warnings}
    if settled := [each.code for each in before.warnings if each.code not in standing]:
        lines.append(f"Warnings that no longer apply: {', '.join(dict.fromkeys(settled))}.")
    return lines


def _figures(before: SharedResults, after: SharedResults) -> Iterator[str]:
    for title, figure_of in (OF_NEW_CASES if after.time_at_risk else FIGURES).items():
        was = _worded(figure_of(before), before)
        now = _worded(figure_of(after), after)
        if was != now:
            yield f"{title}: {now}. Before, it was {was}."


def _worded(estimate: Estimate | None, results: SharedResults) -> str:
    if estimate is None or estimate.lower is None:
        return "not given"
    if findings.range_only(results):
        return f.limits(estimate, f.rough)
    return f"{f.rough(estimate.estimate)} ({f.limits(estimate, f.rough)})"
