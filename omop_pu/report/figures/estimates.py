"""The figures of the estimate and its tests, and the list of all figures."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure

from omop_pu.report.figures.drawing import (
    BLUE,
    GREY,
    ORANGE,
    PALE_BLUE,
    Drawing,
    Picture,
    as_figure,
    panel,
    percent_axis,
    render,
)
from omop_pu.report.figures.flow import flow_drawing
from omop_pu.report.figures.strata import strata_drawings
from omop_pu.report.text import basis, wording
from omop_pu.report.text.wording import interval, limits, number, percent
from omop_pu.results.models import (
    LabelRemoval,
    MethodResult,
    Prevalence,
    Reference,
    ScoreBin,
    SharedResults,
    require_shared,
)


def draw_pictures(results: SharedResults) -> dict[str, Picture]:
    return {name: render(name, drawing) for name, drawing in _drawings(results).items()}


def report_figures(results: SharedResults) -> dict[str, Figure]:
    """Each figure that these results allow, by the name of its file without the ending."""
    return {name: as_figure(name, drawing) for name, drawing in _drawings(results).items()}


def _drawings(results: SharedResults) -> dict[str, Drawing]:
    require_shared(results)
    drawings = {"flow": flow_drawing(results)} | _headline_drawings(results)
    drawings |= _model_drawings(results) | strata_drawings(results)
    if (test := results.reference) and test.curve:
        first, last = test.curve[0], test.curve[-1]
        drawings["reference"] = Drawing(
            3.1,
            partial(_reference, test),
            "The prevalence from the tests, if the tested have so many times the odds of being "
            "cases as the untested with the same records.",
            f"Line chart. The prevalence goes from {percent(first.prevalence)} at an odds ratio of "
            f"{first.odds_ratio:g} to {percent(last.prevalence)} at {last.odds_ratio:g}.",
        )
    return drawings


def _headline_drawings(results: SharedResults) -> dict[str, Drawing]:
    prevalence, headline = results.prevalence, results.prevalence.corrected
    if headline is None or headline.estimate is None:
        return {}
    caption = "Coded and corrected prevalence with 95% intervals, and the plausible range."
    values = f"Corrected {interval(headline)}. Plausible range {limits(prevalence.plausible)}"
    if prevalence.plausible and prevalence.plausible.too_wide:
        caption = "Coded prevalence with its 95% interval, and the plausible range."
        values = f"Plausible range {limits(prevalence.plausible, wording.rough_percent)}"
    described = f"Bar chart. Coded prevalence {interval(prevalence.coded)}. {values}."
    drawings = {"prevalence": Drawing(1.75, partial(_prevalence, prevalence), caption, described)}
    if headline.basis == "records" and (plausible := prevalence.plausible) and plausible.curve:
        first, last = plausible.curve[0], plausible.curve[-1]
        drawings["sensitivity"] = Drawing(
            3.1,
            partial(_sensitivity, prevalence),
            "The ROC mixture's prevalence under each assumed gamma. The dotted line marks the "
            "largest gamma that it considers.",
            f"Line chart. The prevalence goes from {percent(first.prevalence)} at a gamma of "
            f"{number(first.gamma)} to {percent(last.prevalence)} at {number(last.gamma)}.",
        )
    return drawings


def _model_drawings(results: SharedResults) -> dict[str, Drawing]:
    drawings = {}
    leading = model.method if (model := basis.from_records(results)) else ""
    thinned = leading == "repeat_codes"
    removal = results.methods.get(leading, MethodResult()).label_removal
    if removal and removal.points:
        drawings["label_removal"] = Drawing(
            3.4,
            partial(_label_removal, removal),
            f"{'Thinning' if thinned else 'Label removal'}. Both axes are shares of all persons.",
            "Scatter plot of the estimated uncoded cases against the labels removed. The fitted "
            f"slope is {wording.slope(removal)}, where the ideal is 1.",
        )
    if tested := {name: each for name, each in results.methods.items() if each.label_removal}:
        drawings["methods"] = Drawing(
            1.0 + 0.35 * len(tested),
            partial(_methods, results, tested),
            "Each method's prevalence before and after correction, and its slope with a 95% "
            "interval. The dashed line marks the ideal slope.",
            "Dot plot of each method's prevalence and slope. The table before it holds the same "
            "numbers.",
        )
    classifier = results.classifier
    if classifier and (bins := classifier.score_bins) and _drawable(bins):
        drawings["scores"] = Drawing(
            2.9,
            partial(_scores, bins),
            "Score distributions. Bins with small counts are joined to their neighbours."
            + " Uncoded cases show as unlabelled persons who score like the coded." * bool(model),
            "Histograms of the scores of the coded and of the unlabelled, which the scores tell "
            f"apart with an AUC of {number(classifier.auc)}.",
        )
    return drawings


def _drawable(bins: list[ScoreBin]) -> bool:
    groups = zip(*((each.coded, each.unlabelled) for each in bins), strict=True)
    return all(any(counts) and None not in counts for counts in groups)


def _prevalence(prevalence: Prevalence, figure: Figure) -> None:
    axes = panel(figure, 1.0, 0.05, 3.65, 1.15)
    plausible = prevalence.plausible
    names = ["Coded"] if plausible and plausible.too_wide else ["Coded", "Corrected"]
    bars = [(prevalence.coded, "white", ORANGE, "///"), (prevalence.corrected, BLUE, BLUE, None)]
    for row, (value, fill, edge, hatch) in enumerate(bars[: len(names)]):
        assert value is not None
        lower, middle, upper = np.array([value.lower, value.estimate, value.upper], dtype=float)
        axes.barh(row, middle, 0.62, facecolor=fill, edgecolor=edge, hatch=hatch)
        axes.plot([lower, upper], [row, row], "|-", color="black", markersize=8)
        end = (np.fmax(middle, upper), row)
        axes.annotate(percent(middle), end, (6, 0), textcoords="offset points", va="center")
    if plausible:
        width = plausible.upper - plausible.lower
        axes.barh(len(names), width, 0.4, plausible.lower, color=PALE_BLUE, edgecolor=BLUE)
        names.append("Plausible")
    axes.set_yticks(range(len(names)), names)
    axes.margins(x=0.25)
    axes.set(xlim=(0, None), ylim=(len(names) - 0.5, -0.5), xlabel="Prevalence")
    percent_axis(axes.xaxis)


def _label_removal(removal: LabelRemoval, figure: Figure) -> None:
    axes = panel(figure, 1.1, 0.12, 3.6, 2.7)
    removed, uncoded = np.array([(point.removed, point.uncoded) for point in removal.points]).T
    ends = np.array([0, removed.max()])
    axes.plot(removed, uncoded, "o", color=BLUE, alpha=0.6, label="One refit")
    fitted = f"Fitted, slope {removal.slope:z.2f}"
    axes.plot(ends, removal.intercept + removal.slope * ends, color=BLUE, label=fitted)
    axes.plot(ends, removal.intercept + ends, "--", color=GREY, label="Ideal, slope 1")
    percent_axis(axes.xaxis)
    percent_axis(axes.yaxis, 5)
    axes.set(xlabel="Labels removed", ylabel="Estimated uncoded cases")
    axes.legend()


def _scores(bins: list[ScoreBin], figure: Figure) -> None:
    axes = panel(figure, 0.9, 0.35, 3.95, 2.0)
    edges = np.array([bins[0].lower, *(each.upper for each in bins)])
    groups = [
        ("Unlabelled", np.array([each.unlabelled for each in bins]), BLUE, "-"),
        ("Coded", np.array([each.coded for each in bins]), ORANGE, "--"),
    ]
    for name, counts, colour, line in groups:
        density = counts / counts.sum() / np.diff(edges)
        axes.stairs(density, edges, fill=True, color=colour, alpha=0.15)
        axes.stairs(density, edges, color=colour, linestyle=line, linewidth=2, label=name)
    axes.locator_params(nbins=5)
    axes.set(xlabel="Score (higher is more like a coded person)", ylabel="Density")
    figure.legend(loc="upper center", ncols=2, borderaxespad=0)


def _sensitivity(prevalence: Prevalence, figure: Figure) -> None:
    plausible, headline = prevalence.plausible, prevalence.corrected
    assert plausible is not None and headline is not None and headline.estimate is not None
    axes = panel(figure, 1.1, 0.4, 3.7, 2.15)
    axes.axhspan(plausible.lower, plausible.upper, color=PALE_BLUE, label="Plausible range")
    axes.plot(*np.array([(each.gamma, each.prevalence) for each in plausible.curve]).T, color=BLUE)
    if headline.method == "roc_mixture":
        axes.plot(plausible.headline_gamma, headline.estimate, "o", color=BLUE, label="Headline")
    else:
        axes.axhline(headline.estimate, color="black", linestyle="-.", label="Headline")
    if prevalence.coded.estimate is not None:
        axes.axhline(prevalence.coded.estimate, color=ORANGE, linestyle="--", label="Coded")
    axes.axvline(plausible.gamma, color=GREY, linestyle=":")
    axes.set(ylim=(0, None), xlabel="Gamma (0: uncoded cases look the same)", ylabel="Prevalence")
    axes.locator_params(axis="x", nbins=5)
    percent_axis(axes.yaxis, 5)
    figure.legend(loc="upper center", ncols=3, borderaxespad=0)


def _reference(test: Reference, figure: Figure) -> None:
    axes = panel(figure, 1.1, 0.4, 3.7, 2.15)
    ratios, prevalences = np.array([(each.odds_ratio, each.prevalence) for each in test.curve]).T
    axes.axvspan(0.5, 2, color=PALE_BLUE, label="Half to twice")
    axes.plot(ratios, prevalences, color=BLUE)
    axes.plot(1, np.interp(1, ratios, prevalences), "o", color=BLUE, label="As assumed")
    axes.set(xscale="log", ylim=(0, 1.1 * prevalences.max() or None), ylabel="Prevalence")
    axes.set_xticks(ticks := [0.25, 0.5, 1, 2, 4], [f"{each:g}" for each in ticks])
    axes.minorticks_off()
    axes.set_xlabel("Odds ratio, tested to untested")
    percent_axis(axes.yaxis, 5)
    figure.legend(loc="upper center", ncols=2, borderaxespad=0)


def _methods(results: SharedResults, methods: dict[str, MethodResult], figure: Figure) -> None:
    height = 0.1 + 0.35 * len(methods)
    estimates, slopes = panel(figure, 1.2, 0.35, 2.0, height), panel(figure, 3.6, 0.35, 1.2, height)
    for row, (key, method) in enumerate(methods.items()):
        removal = method.label_removal
        assert removal is not None
        after = wording.corrected_by(results, key)
        pair = np.array([method.prevalence, after and after.estimate], dtype=float)
        estimates.plot(pair, [row, row], color=GREY, linewidth=1)
        [raw] = estimates.plot(pair[0], row, "o", color=GREY, fillstyle="none", markersize=9)
        [corrected] = estimates.plot(pair[1], row, "o", color=BLUE)
        slopes.plot([removal.slope_lower, removal.slope_upper], [row, row], "|-", color=BLUE)
        slopes.plot(removal.slope, row, "s", color=BLUE)
    estimates.set_yticks(range(len(methods)), [m.display_name or k for k, m in methods.items()])
    rows = (len(methods) - 0.5, -0.5)
    estimates.set(xlim=(0, 1.08 * estimates.get_xlim()[1]), ylim=rows, xlabel="Prevalence")
    percent_axis(estimates.xaxis, 3)
    slopes.axvline(1, color=GREY, linestyle="--")
    slopes.set(ylim=rows, yticks=[], xlabel="Slope")
    slopes.locator_params(axis="x", nbins=2)
    figure.legend(
        [raw, corrected], ["Raw", "Corrected"], loc="upper center", ncols=2, borderaxespad=0
    )
