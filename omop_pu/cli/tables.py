"""The command that analyses a table."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import omop_pu
from omop_pu.cli import options, output
from omop_pu.core.errors import InputError


def estimate(
    table: Annotated[
        Path,
        Argument(
            metavar="TABLE",
            help="A CSV, Parquet, Feather, Excel, SAS, Stata or SPSS file, a row for each person.",
        ),
    ],
    label: Annotated[str, Option(metavar="COLUMN", help="Says who is coded: yes or no.")],
    out: options.Out,
    id_column: options.IdColumn = None,
    ignore: options.Ignore = None,
    categories: options.Categories = None,
    truth: Annotated[
        str | None, Option(metavar="COLUMN", help="Says who is a case. Only judges the result.")
    ] = None,
    code_days: options.CodeDays = None,
    visits: Annotated[
        str | None, Option(metavar="COLUMN", help="Counts each person's visits.")
    ] = None,
    by: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Gives strata. Repeat for several.")
    ] = None,
    reference: Annotated[
        str | None, Option(metavar="COLUMN", help="A test's result: yes, no, or empty if untested.")
    ] = None,
    reference_sensitivity: Annotated[
        float, Option(metavar="SHARE", help="The share of cases who test positive.")
    ] = 1.0,
    reference_specificity: Annotated[
        float, Option(metavar="SHARE", help="The share of non-cases who test negative.")
    ] = 1.0,
    reference_overrules_codes: Annotated[
        bool | None,
        Option(
            "--reference-overrules-codes/--reference-keeps-codes",
            help="Let a negative test overrule a code, or take all the coded as cases.",
        ),
    ] = None,
    signals: Annotated[
        list[str] | None,
        Option("--signal", metavar="COLUMN", help="An imperfect flag. Not a feature. Repeatable."),
    ] = None,
    weights: Annotated[
        str | None, Option(metavar="COLUMN", help="Holds sampling weights. Not a feature.")
    ] = None,
    positive_predictive_value: Annotated[
        float, Option(metavar="P", help="The share of the coded who are cases, if it is known.")
    ] = 1.0,
    index_date: Annotated[
        str | None, Option(metavar="COLUMN", help="For new cases: each person's index date.")
    ] = None,
    end_date: Annotated[
        str | None, Option(metavar="COLUMN", help="For new cases: the last day of follow-up.")
    ] = None,
    code_date: Annotated[
        str | None, Option(metavar="COLUMN", help="For new cases: the date of the first code.")
    ] = None,
    death_date: Annotated[
        str | None, Option(metavar="COLUMN", help="For new cases: any date of death.")
    ] = None,
    arm: Annotated[str | None, Option(metavar="COLUMN", help="For new cases: the arms.")] = None,
    comparator: Annotated[
        str | None, Option(metavar="ARM", help="The arm with which the others are compared.")
    ] = None,
    code_sensitivity: Annotated[
        list[str] | None,
        Option(metavar="[ARM=]SHARE", help="The share of new cases who are coded, if it is known."),
    ] = None,
    code_ppv: Annotated[
        list[str] | None,
        Option(metavar="[ARM=]SHARE", help="The share of the coded who are new cases, likewise."),
    ] = None,
    variants: Annotated[
        Path | None,
        Option(metavar="FILE.toml", help="Sensitivity analyses, a section for each."),
    ] = None,
    methods: options.Methods = None,
    headline: options.Headline = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    fresh: options.Fresh = False,
    min_cell_count: options.MinCellCount = None,
    round_counts_to: options.RoundCountsTo = None,
    as_json: options.AsJson = False,
) -> None:
    """Run the same analysis on a CSV or Parquet table."""
    from omop_pu.runs.finished import DEFAULT_MINIMUM, DEFAULT_ROUNDING, asked_or
    from omop_pu.study.table_variants import read_variants

    with output.progress_bars() as progress:
        results = omop_pu.estimate_table(
            table,
            label,
            out,
            id_column=id_column,
            ignore=ignore or (),
            categories=categories or (),
            truth=truth,
            code_days=code_days,
            visits=visits,
            by=by or (),
            reference=reference,
            reference_sensitivity=reference_sensitivity,
            reference_specificity=reference_specificity,
            reference_overrules_codes=reference_overrules_codes,
            signals=signals or (),
            weights=weights,
            positive_predictive_value=positive_predictive_value,
            index_date=index_date,
            end_date=end_date,
            code_date=code_date,
            death_date=death_date,
            arm=arm,
            comparator=comparator,
            code_sensitivity=_shares(code_sensitivity),
            code_ppv=_shares(code_ppv),
            variants=read_variants(variants) if variants else None,
            methods=methods,
            headline=headline,
            seed=seed,
            jobs=jobs,
            scheduler=scheduler,
            fresh=fresh,
            min_cell_count=asked_or(min_cell_count, DEFAULT_MINIMUM),
            round_counts_to=asked_or(round_counts_to, DEFAULT_ROUNDING),
            progress=progress,
        )
    output.show_results(omop_pu.suppress(results, *results.disclosure), out, as_json)


def _shares(given: list[str] | None) -> float | dict[str, float] | None:
    """Read one share, or one for each arm."""
    if not given:
        return None
    parts = [each.rpartition("=") for each in given]
    try:
        shares = {arm: float(share) for arm, _, share in parts}
    except ValueError:
        raise InputError("Write a share as 0.7, or with its arm as exposed=0.7.") from None
    if len(shares) < len(given):
        raise InputError("An arm has two shares. Give one for each arm, as in exposed=0.7.")
    return shares[""] if list(shares) == [""] else shares
