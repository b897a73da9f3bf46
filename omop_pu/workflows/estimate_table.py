"""The analysis of a table that holds one row for each person."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from omop_pu.analysis.inputs import Inputs
from omop_pu.analysis.settings import checked_settings
from omop_pu.core.progress import Progress, silent
from omop_pu.disclosure.suppression import check_min_cell_count, check_rounding
from omop_pu.estimation.inputs import Flags
from omop_pu.results.models import Accuracy, Counts, Population
from omop_pu.runs.run import Run
from omop_pu.runs.workspace import WHOLE, open_workspace
from omop_pu.tables.labelled import read_labelled
from omop_pu.tables.reading import TableSource
from omop_pu.tables.table import column_key
from omop_pu.validation.accuracy import person_accuracy, relative_error


def estimate_table(
    table: TableSource,
    label: str,
    out: str | Path | None = None,
    *,
    id_column: str | None = None,
    ignore: Sequence[str] = (),
    categories: Sequence[str] = (),
    truth: str | None = None,
    methods: Sequence[str] | None = None,
    headline: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    min_cell_count: int = 5,
    round_counts_to: int = 0,
    scheduler: str | None = None,
    fresh: bool = False,
    progress: Progress = silent,
) -> Run:
    """Analyse a CSV file, a Parquet file or a data frame, and give the unsuppressed results.

    Every column without another role is a feature. With `out`, write the run folder.
    `scheduler` and `fresh` are as for `run_study`.
    """
    settings = checked_settings(methods, seed, jobs, headline)
    check_min_cell_count(min_cell_count)
    check_rounding(round_counts_to)
    with open_workspace(out, settings, scheduler, progress) as work:
        progress("Reading the table", 0, 1)
        read = read_labelled(table, label, id_column, _names(ignore), truth, _names(categories))
        progress("Reading the table", 1, 1)
        # The digest is taken after the column options are applied, so it covers them.
        content = [read.digest(), column_key(label)]
        work.claim({"table or choice of columns": content, "seed": seed}, fresh)

        persons = read.ids.to_frame().assign(coded=read.coded)
        inputs = Inputs(persons, read.matrix, pd.DataFrame({"name": read.feature_names}))
        population = Population(persons=len(persons), coded=int(read.coded.sum()))
        counts = Counts(population=population, warnings=read.notices)
        run = work.analyse(WHOLE, inputs, counts, name=f"Prevalence from the label “{label}”")
        if read.truth is not None:
            run = run.model_copy(update={"truth": _accuracy(run, read.truth)})
        return work.save(run, min_cell_count, round_counts_to)


def _names(given: Sequence[str]) -> Sequence[str]:
    return [given] if isinstance(given, str) else given


def _accuracy(run: Run, cases: Flags) -> Accuracy:
    prevalence, headline = float(cases.mean()), run.prevalence.corrected
    unlabelled = ~run.persons["coded"].to_numpy()
    scores, probabilities = (
        run.persons[name].to_numpy()[unlabelled] if name in run.persons else None
        for name in ("score", "probability")
    )
    errors = {name: relative_error(fit.prevalence, prevalence) for name, fit in run.methods.items()}
    return Accuracy(
        prevalence=prevalence,
        alpha=cases[unlabelled].mean(),
        error=relative_error(headline.estimate if headline else None, prevalence),
        method_errors={name: error for name, error in errors.items() if error is not None},
        **vars(person_accuracy(cases[unlabelled], scores, probabilities)),
    )
