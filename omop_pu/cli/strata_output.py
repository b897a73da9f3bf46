"""Strata, trends and the standardised prevalence in the terminal."""

from rich.console import Console

from omop_pu.cli.console import plain_table
from omop_pu.report.text import strata_wording, wording
from omop_pu.results.models import SharedResults, Stratum

MOST_ROWS, MOST_SENTENCES = 20, 6


def show_standardised(console: Console, results: SharedResults) -> None:
    if not (found := results.prevalence.standardised):
        return
    console.print("\nIn the standard population")
    if found.why_not:
        console.print(f"  Not possible. {found.why_not}")
        return
    console.print(f"  Coded prevalence      {wording.interval(found.coded)}")
    if results.prevalence.corrected:
        console.print(f"  Corrected prevalence  {wording.interval(found.corrected)}")
        console.print(f"  Plausible range       {wording.limits(found.plausible)}")


def show_strata(console: Console, results: SharedResults) -> None:
    for factors, strata in strata_wording.by_factors(results.strata).items():
        title = wording.printable(wording.capital(strata_wording.factor_names(factors)))
        headings = (title, "Coded", "Corrected (95% interval)", "Sensitivity", "Verdict")
        console.print("", plain_table(headings, [_row(each) for each in strata[:MOST_ROWS]]))
        if len(strata) > MOST_ROWS:
            console.print(f"The other {len(strata) - MOST_ROWS:,} are in the report.")
        compared = strata_wording.by_factors(results.differences).get(factors, [])
        sentences = [strata_wording.disparity_sentence(each) for each in compared]
        if "year" in factors:
            sentences = strata_wording.trend_sentences(results, factors)
        for sentence in sentences[:MOST_SENTENCES]:
            console.print(wording.printable(sentence))
        if len(sentences) > MOST_SENTENCES:
            console.print("The other comparisons are in the report.")
    if any("year" in stratum.levels for stratum in results.strata):
        console.print("Each year is a study of its own, so years do not add up to the period.")


def _row(stratum: Stratum) -> tuple[str, ...]:
    prevalence = stratum.prevalence
    corrected = sensitivity = "" if stratum.verdict == "not_estimable" else wording.HIDDEN
    if found := prevalence.corrected:
        corrected = f"{wording.percent(found.estimate)} ({wording.limits(found)})"
        sensitivity = wording.whole_percent(prevalence.coding_sensitivity)
    return (
        wording.printable(strata_wording.label(stratum.levels)),
        strata_wording.empty_year(stratum) or wording.percent(prevalence.coded.estimate),
        corrected,
        sensitivity,
        strata_wording.VERDICTS[stratum.verdict].lower(),
    )
