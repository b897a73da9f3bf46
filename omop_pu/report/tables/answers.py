"""The tables of charts and tests, and of the algorithms and signals that they measure."""

from collections.abc import Mapping
from functools import partial

from omop_pu.report import findings, formats as f, sample_words
from omop_pu.report.tables.measures import Measure, measures_table
from omop_pu.report.tables.population import unlabelled
from omop_pu.report.tables.table import (
    Cell,
    Record,
    Table,
    ends,
    estimate_cell,
    frame_of,
    share,
)
from omop_pu.results.counts import LANGUAGE_MODEL
from omop_pu.results.models import (
    Algorithm,
    SharedResults,
)

ACCURACY = {"sensitivity": "Sensitivity", "specificity": "Specificity", "ppv": "PPV", "npv": "NPV"}


def answer_tables(results: SharedResults) -> dict[str, Table]:
    return {
        "review": _review(results),
        "review_bands": _bands(results),
        "review_plan": review_plan(results, further=bool(results.review)),
        "reference": _reference(results),
        "algorithms": _accuracy(results, results.algorithms, "algorithm"),
        "signals": _signals(results),
        "signal_accuracy": _accuracy(results, results.signal_accuracy, "signal"),
    }


def _review(results: SharedResults) -> Table:
    measures: dict[str, Measure] = {}
    if review := results.review:
        ppv = review.positive_predictive_value
        share = f.capital(f.share_name(results))
        measures = {
            "prevalence": (share, review.prevalence, f.percent),
            "positive_predictive_value": ("Positive predictive value of the codes", ppv, f.rough),
            "sensitivity": ("Sensitivity of the codes", review.sensitivity, f.rough),
            **_design_based(results),
            "sampled": ("Charts drawn", review.sampled, f.count),
        }
        if review.unreviewed != 0:
            title = "Charts pending, unsure, unavailable or in dispute"
            measures["unreviewed"] = title, review.unreviewed, f.count
        if review.unavailable != 0:
            title = "Of those, unavailable or undecidable"
            measures["unavailable"] = title, review.unavailable, f.count
        if review.if_unavailable:
            title = f"{share} if no such chart is a case, and if all are"
            measures["if_unavailable"] = title, review.if_unavailable, f.percent
        if review.read_twice != 0:
            measures |= {
                "read_twice": ("Charts answered by two reviewers", review.read_twice, f.count),
                "agreement": ("Agreement before adjudication", review.agreement, f.rough),
                "kappa": ("Kappa, or agreement beyond chance", review.kappa, f.ratio),
                "adjudicated": ("Charts adjudicated", review.adjudicated, f.count),
                "unresolved": ("Disagreements left unsettled", review.unresolved, f.count),
            }
        if review.from_profile != 0:
            measures["from_profile"] = (
                "Answers from the profile alone",
                review.from_profile,
                f.count,
            )
        for name in ("sensitivity", "specificity"):
            if found := getattr(review, f"reader_{name}"):
                measures[f"reader_{name}"] = f"{name.title()} of one reading", found, f.rough
    caption = "The chart review, with 95% intervals."
    wide = findings.range_only(results)
    note = (
        "Design-based figures need no model, and ignore readers' errors."
        if _design_based(results)
        else ""
    )
    return measures_table(
        caption, "review", measures, note, review.why_not if review else None, wide
    )


def _design_based(results: SharedResults) -> dict[str, Measure]:
    total = results.prevalence
    measures: dict[str, Measure] = {
        "design_based": (
            f"{f.capital(f.share_name(results))}, design-based",
            total.design_based,
            f.percent,
        ),
        "design_based_ppv": (
            "Positive predictive value, design-based",
            total.design_based_ppv,
            f.rough,
        ),
        "design_based_sensitivity": (
            "Sensitivity, design-based",
            total.design_based_sensitivity,
            f.rough,
        ),
    }
    return {name: measure for name, measure in measures.items() if measure[1]}


def _bands(results: SharedResults) -> Table:
    signals = ", and by any signal that was known at the draw" if results.signals else ""
    if results.language_model and results.language_model.by_verdicts:
        signals += ", and each stratum by the language model's verdict"
    return Table(
        f.sentences(
            "The sampling strata from which charts were drawn.",
            results.sample and "Their numbers of persons are estimated from a weighted sample.",
        ),
        frame_of(
            x.model_dump(exclude={"cases"}) | sample_words.mark(results)
            for x in (results.review.bands if results.review else [])
        ),
        {
            "Stratum": lambda row: row["name"],
            "Persons": lambda row: f.count(row["persons"]),
            "Charts answered": lambda row: f.count(row["reviewed"]),
            "Sampling fraction": lambda row: f.rough(share(row["reviewed"], row["persons"])),
        },
        f"The unlabelled were split by the classifier's score{signals}. The estimates allow for "
        "the unequal fractions.",
        "review",
        "wide",
    )


def review_plan(results: SharedResults, further: bool) -> Table:
    return Table(
        "The 95% interval that reading charts is expected to give.",
        frame_of(row.model_dump() for row in results.review_plan if row.margin is not None),
        {
            "Further charts" if further else "Charts": lambda row: f.count(row["charts"]),
            "In percentage points": lambda row: f"± {f.number(100 * row['margin'], 2)}",
            f"Share of the {f.share_name(results)}": lambda row: (
                f"± {f.rough(row['relative_margin'])}"
            ),
        },
        "These are forecasts, and depend on how well the scores rank the true cases.",
        results.basis,
    )


def _reference(results: SharedResults) -> Table:
    measures: dict[str, Measure] = {}
    if test := results.reference:
        of_sample = " of the sample" if results.sample else ""
        measures = {
            "tested": (f"Unlabelled persons{of_sample} with a result", test.tested, f.count),
            "positive": ("Of those, positive", test.positive, f.count),
            "sensitivity": ("The test's sensitivity, as stated", test.sensitivity, f.percent),
            "specificity": ("The test's specificity, as stated", test.specificity, f.percent),
        }
        if test.prevalence:
            title = "Prevalence with the tests" + ", without the charts" * bool(results.review)
            measures["prevalence"] = title, test.prevalence, f.percent
    note = "The share positive is not a prevalence: the tested are no random sample."
    wide = findings.range_only(results)
    return measures_table("The reference test.", "reference", measures, note, wide=wide)


def _signals(results: SharedResults) -> Table:
    coded = results.population.coded
    return Table(
        f.sentences(
            "The overlap of the codes and each signal.",
            results.sample and "Its numbers are estimated from a weighted sample.",
        ),
        frame_of(
            {"signal": name, **found.model_dump()}
            | sample_words.mark(results, name != LANGUAGE_MODEL)
            for name, found in results.signals.items()
        ),
        {
            "Signal": lambda row: row["signal"],
            "Persons covered": lambda row: f.count(row["covered"]),
            "Flagged": lambda row: f.count(row["persons"]),
            "Coded and flagged": lambda row: f.count(row["coded"]),
            "Flagged alone": lambda row: f.count(unlabelled(row["persons"], row["coded"])),
            "Coded alone": lambda row: f.count(unlabelled(coded, row["coded"])),
        },
        f.sentences(
            "A flag is no diagnosis. It counts in the estimate only once charts or tests measure "
            "it. “Coded alone” includes the coded whom the signal does not cover.",
            LANGUAGE_MODEL in results.signals
            and "The language model's counts are of a sample that favours likely cases.",
        ),
        "counts",
        "wide",
    )


def _accuracy(results: SharedResults, measured: Mapping[str, Algorithm], kind: str) -> Table:
    rows = []
    wide = findings.range_only(results)
    for name, found in measured.items():
        rows.append({kind: name, "basis": found.basis, "persons": found.persons})
        for measure in ACCURACY:
            rows[-1] |= ends(measure, getattr(found, measure))

    def cell(measure: str, row: Record) -> Cell:
        gap = f.HIDDEN if row["persons"] is None else "not given"
        return estimate_cell(row, measure, f.percent, gap, wide)

    return Table(
        f"Each {kind}'s accuracy, with 95% intervals.",
        frame_of(rows),
        {kind.title(): lambda row: Cell(row[kind], f"persons flagged: {f.count(row['persons'])}")}
        | {title: partial(cell, measure) for measure, title in ACCURACY.items()},
        f.sentences(
            "PPV and NPV are the positive and negative predictive values.",
            results.basis == "records" and "They come from the model, and are no validation.",
            LANGUAGE_MODEL in measured
            and "The language model's are for the population, where it says yes or no.",
            any(getattr(each, x) is None for each in measured.values() for x in ACCURACY)
            and "A figure is not given if it is undefined, or could reveal a small count. The "
            "site's private results have the latter.",
        ),
        results.basis,
        "wide",
    )
