"""The tables of the real tasks. In every row the estimate and its limits are over the truth."""

from collections.abc import Mapping

import pandas as pd

from benchmarks.pages import markdown_table

ENDS = ["estimate", "lower", "upper"]
LIMITS = "Ratio of the limits"
BASELINES = {"coded": "Counting codes", "twice": "Twice the coded", "pulscar": "PULSCAR"}


def error(over_truth: pd.Series) -> str:
    return f"{(over_truth - 1).abs().mean():.1%}"


def covers(rows: pd.DataFrame) -> pd.Series:
    return (rows["lower"] <= 1) & (rows["upper"] >= 1)


def coverage(rows: pd.DataFrame) -> str:
    return f"{covers(rows).mean():.1%}"


def ratio_of_limits(rows: pd.DataFrame) -> str:
    return f"{(rows['upper'] / rows['lower']).median():.2f}"


def part(rows: pd.DataFrame, prefix: str) -> pd.DataFrame:
    """Give the rows' figures of the codes, or their design-based ones, where they have them."""
    own = rows[[f"{prefix}_{end}" for end in ENDS]].set_axis(ENDS, axis=1)
    return own.astype(float).dropna()


def measures(rows: pd.DataFrame) -> list[str]:
    return [error(rows["estimate"]), coverage(rows), ratio_of_limits(rows)]


def _baselines(runs: pd.DataFrame) -> list[str]:
    return [error(runs[name] / runs["truth"]) for name in BASELINES]


def accuracy(parts: Mapping[str, pd.DataFrame]) -> str:
    rows = ([name, *measures(own)] for name, own in parts.items())
    return markdown_table(["Evidence", "Error", "Coverage", LIMITS], rows)


def records(runs: pd.DataFrame) -> str:
    parts = {"With code days": runs[runs["counted"]], "Without": runs[~runs["counted"]]}
    return markdown_table(
        ["Tasks", "Number", *BASELINES.values(), "omop-pu", "Coverage", LIMITS],
        ([name, len(own), *_baselines(own), *measures(own)] for name, own in parts.items()),
    )


def summary(runs: pd.DataFrame, reviews: Mapping[str, pd.DataFrame]) -> str:
    """Give the README's table. Its first rows are of the tasks that have code days."""
    counted = runs[runs["counted"]]
    rows = [
        ["Counting codes", error(counted["coded"] / counted["truth"]), ""],
        ["omop-pu, from records alone", *measures(counted)[:2]],
    ]
    for size in ("100 charts", "300 charts"):
        rows.append([f"omop-pu, with {size}", *measures(reviews[size])[:2]])
    return markdown_table(["Estimate", "Mean error", "Coverage of the 95% interval"], rows)


def false_codes(parts: Mapping[str, tuple[pd.DataFrame, pd.DataFrame]]) -> str:
    """Each part has its runs as they are, and with the true PPV stated."""
    rows = [
        [name, *_baselines(runs), *measures(runs)[:2], *measures(stated)[:2]]
        for name, (runs, stated) in parts.items()
    ]
    headings = ["Tasks", *BASELINES.values(), "omop-pu", "Coverage", "PPV stated", "Coverage"]
    return markdown_table(headings, rows)


def with_design_based(parts: Mapping[str, pd.DataFrame]) -> str:
    rows = []
    for name, own in parts.items():
        design = part(own, "design")
        model = own.loc[design.index]
        width = (design["upper"] - design["lower"]) / (model["upper"] - model["lower"])
        rows.append([name, *measures(own), *measures(design)[:2], f"{width.mean():.2f}"])
    headings = ["Evidence", "Error", "Coverage", LIMITS]
    return markdown_table([*headings, "Design-based: error", "Coverage", "Relative width"], rows)


def convergence(totals: pd.DataFrame) -> str:
    failed = (~totals["converged"].astype(bool)).sum()
    return markdown_table(["Fits with charts", "Not converged"], [[f"{len(totals):,}", failed]])


def groups(alone: pd.DataFrame, charts: pd.DataFrame) -> str:
    kinds = {"stratum": "Strata by sex and by age", "female": "Ratio by sex", "age": "Ratio by age"}
    rows = []
    for kind, name in kinds.items():
        records = alone[alone["kind"] == kind]
        read = charts[charts["kind"] == kind]
        figures = (measures(each)[:2] for each in (records, read, part(read, "design")))
        rows.append([name, error(records["codes_estimate"]), *(x for own in figures for x in own)])
    headings = ["Figure", "Counting codes"]
    for title in ("Records alone", "300 charts", "Design-based"):
        headings += [title, "Coverage"]
    return markdown_table(headings, rows)


def lists(parts: Mapping[str, pd.DataFrame], with_false_codes: pd.Index) -> str:
    rows = []
    for name, every in parts.items():
        of_coded = every[every["coded"] & every["task"].isin(with_false_codes)]
        for who, own in {"Uncoded": every[~every["coded"]], "Coded": of_coded}.items():
            covered = own["precision"].between(own["lower"], own["upper"])
            shares = (own["usual"], own["precision"], own["estimate"], covered)
            rows.append([f"{who}, {name}", *(f"{each.mean():.0%}" for each in shares)])
    return markdown_table(["List", "Among all", "In the top 100", "Expected", "Coverage"], rows)


def every_task(runs: pd.DataFrame, charts: pd.DataFrame) -> str:
    rows = []
    for task, run in runs.iterrows():
        own = charts[charts["task"] == task]
        interval = "{:.1%} ({:.1%} to {:.1%})".format(*(run["truth"] * run[ENDS]))
        alone = interval if covers(run) else f"{interval}, misses"
        shares = (f"{run[name]:.1%}" for name in ("truth", *BASELINES))
        rows.append([f"`{task}`", *shares, alone, *measures(own)[:2]])
    headings = ["Task", "Truth", *BASELINES.values(), "Records alone", "300 charts", "Coverage"]
    return markdown_table(headings, rows)
