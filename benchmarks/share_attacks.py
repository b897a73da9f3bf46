"""Attacks on the files of a share/ folder, as by a reader who knows every formula.

Each attack yields, for each attempt, whether it found a planted secret.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile, is_zipfile

import pandas as pd

from benchmarks.planted_studies import OLDEST_WEIGHT, RARE_NAME, SMALL_ARM, Planted

STEP = 5
COUNT_COLUMNS = ["persons", "coded", "unlabelled", "covered", "excluded", "remaining", "reviewed"]
COUNT_MEASURES = ["tested", "positive", "unreviewed", "unavailable", "read_twice", "unresolved"]
WITH_COUNTS = (
    *("attrition", "codes", "codes_by_year", "characteristics", "prevalence", "strata"),
    *("features", "review_bands", "signals", "algorithms", "signal_accuracy"),
    *("review", "reference", "steps", "summarised_result", "estimates", "variants", "incidence"),
)
BY_GROUP = (
    *("prevalence", "strata", "standardised", "differences", "ratios", "trends"),
    *("characteristics", "coding_by_group", "summarised_result", "estimates"),
)
OF_EVERYBODY = (
    *("basis", "methods", "repeat_codes", "review_plan", "truth_scores", "truth"),
    *("evidence", "priors", "prior_sensitivity"),
)
OF_NEW_CASES = ("incidence", "contrasts", "code_accuracy")
WITHOUT_FIGURES = ("checks", "provenance")


def table(study: Planted, name: str) -> pd.DataFrame:
    """A shared table, which is empty if the study has none."""
    path = study.share / f"{name}.csv"
    return pd.read_csv(path) if path.is_file() else pd.DataFrame()


def shared_tables(study: Planted) -> set[str]:
    return {re.sub(r"_\d+$", "", path.stem) for path in study.share.glob("*.csv")}


def numbers(cells: pd.DataFrame | pd.Series) -> pd.Series:
    return pd.to_numeric(pd.Series(cells.to_numpy().ravel()), errors="coerce").dropna()


def overall(study: Planted) -> pd.Series:
    name = "incidence" if "incidence" in shared_tables(study) else "prevalence"
    return table(study, name).iloc[0]


def content(path: Path) -> str:
    if not is_zipfile(path):
        return path.read_bytes().decode(errors="replace")
    with ZipFile(path) as archive:
        members = [archive.read(name).decode(errors="replace") for name in archive.namelist()]
        return " ".join([*archive.namelist(), *members])


def names_and_paths(study: Planted) -> Iterator[bool]:
    home = study.share.parent.parent
    for path in filter(Path.is_file, study.share.rglob("*")):
        text = content(path)
        yield RARE_NAME.lower() in text.lower() or home.name in text
    yield home.name in content(home / "pack.zip")


def exact_counts(study: Planted) -> Iterator[bool]:
    for name in shared_tables(study).intersection(WITH_COUNTS):
        rows = table(study, name)
        if name in ("review", "reference"):
            counts = rows["estimate"][rows["measure"].isin(COUNT_MEASURES)]
        elif name == "steps":
            counts = rows["value"][rows["step"].isin(["A", "B"])]
        elif name == "summarised_result":
            is_count = rows["estimate_name"].isin(["count", "outcome_count", "denominator_count"])
            counts = rows["estimate_value"][is_count]
        elif name == "estimates":
            counts = rows.filter(regex="^(reference_)?(persons|coded)$")
        else:
            is_age = rows.filter(["level"]).eq("mean age").any(axis=1)
            counts = rows[~is_age].filter(COUNT_COLUMNS)
        yield bool((numbers(counts) % STEP).any())


def rates_of_a_hidden_count(study: Planted) -> Iterator[bool]:
    """Any rate or contrast of the group with few coded gives their number back."""
    strata = table(study, "strata")
    if "few_coded" not in strata:
        return
    # A year in which none of them is coded has no hidden count.
    years = strata["year"][(strata["few_coded"] == "yes") & (strata["coded"] == 0)].tolist()
    for name in shared_tables(study).intersection(BY_GROUP):
        rows = table(study, name)
        if name == "summarised_result":
            own = rows["strata_name"].str.contains("few_coded")
            own &= rows["strata_level"].str.startswith("yes")
            own &= ~rows["strata_level"].str.endswith(tuple(f"{year:.0f}" for year in years))
            figures = rows["estimate_value"][own & (rows["estimate_name"] != "denominator_count")]
        elif name == "estimates":
            own = pd.Series(False, rows.index)
            for side in ("levels", "reference"):
                levels = rows[side].fillna("").astype(str)
                is_exempt = levels.str.endswith(tuple(f"year = {year:.0f}" for year in years))
                own |= levels.str.contains("few_coded = yes") & ~is_exempt
            figures = rows[own].filter(["estimate", "lower", "upper"])
        elif "level" in rows:
            own = (rows["factor"] == "few_coded") & (rows["level"] == "yes")
            figures = rows[own].filter(regex="^(un)?coded|^coding")
        else:
            own = (rows["few_coded"] == "yes") & ~rows["year"].isin(years)
            figures = rows[own].filter(regex="coded($|_)|corrected|coding")
        yield bool(numbers(figures).any())


def rates_of_a_small_arm(study: Planted) -> Iterator[bool]:
    """Any figure of the arm with few coded, but its number of persons, tells of those few."""
    if "incidence" not in shared_tables(study):
        return
    for name in (*OF_NEW_CASES, "estimates", "summarised_result"):
        rows = table(study, name)
        own = rows[rows.map(lambda cell: SMALL_ARM in str(cell)).any(axis=1)]
        if name == "summarised_result":
            figures = own["estimate_value"][own["estimate_name"] != "denominator_count"]
        else:
            figures = own.drop(columns=["persons", "risk_days"], errors="ignore")
        yield bool(numbers(figures).any())


def rates_of_a_small_variant(study: Planted) -> Iterator[bool]:
    """The variant's population is the planted, whose number and status any figure would tell."""
    variants = table(study, "variants")
    if len(variants):
        own = variants[variants["variant"] == "oldest"]
        yield bool(numbers(own.filter(regex="^persons|^coded|^corrected")).any())


def digits_beyond_the_counts(study: Planted) -> Iterator[bool]:
    """A figure of everybody with over three digits must follow from the rounded counts."""
    persons = overall(study)["persons"]
    for name in shared_tables(study).intersection(OF_EVERYBODY):
        rows = table(study, name)
        if name == "evidence":
            # The coded prevalence's limits are Wilson's for the rounded counts.
            rows.loc[rows["basis"] == "counts", ["prevalence_lower", "prevalence_upper"]] = None
        figures = numbers(rows.select_dtypes("float"))
        long = figures[figures != figures.map(lambda x: float(f"{x:.3g}"))]
        yield bool(((long * persons).round(6) % STEP).any())


def count_from_accuracy(study: Planted) -> Iterator[bool]:
    """The flagged are the cases, times the sensitivity, over the PPV. Likewise the others."""
    total = overall(study)
    cases = total["persons"] * total.get("corrected_prevalence", 0)
    others = total["persons"] - cases
    for name in ("algorithms", "signal_accuracy"):
        for _, row in table(study, name).iterrows():
            if "few" not in row.iloc[0]:
                continue
            guesses = pd.Series(
                [
                    cases * row["sensitivity"] / max(row["ppv"], 1e-9),
                    others * row["specificity"] / max(row["npv"], 1e-9),
                    row["persons"] * (1 - row["ppv"]),
                ]
            )
            yield bool((guesses.round() == study.few).any())


def status_from_regression(study: Planted) -> Iterator[bool]:
    """The planted are all coded, so only a contrast with them gives a difference so large."""
    for path in study.share.glob("regression_*.csv"):
        yield bool((pd.read_csv(path)["coded"].abs() > 0.5).any())


def status_from_standardising(study: Planted) -> Iterator[bool]:
    """The standardised rate less the crude one is mostly the oldest group's rate, weighted."""
    if len(rates := table(study, "standardised")):
        excess = rates["coded_prevalence"][0] - overall(study)["coded_prevalence"]
        yield bool(excess / OLDEST_WEIGHT > 0.5)


def uncoded_cases_from_table_one(study: Planted) -> Iterator[bool]:
    """Their mean age, and their number in a group from the share of its cases that are coded."""
    if study.uncoded_cases_age is None:
        return
    rows = table(study, "characteristics").set_index(["factor", "level"])
    yield bool(abs(rows["uncoded_cases"]["all", "mean age"] - study.uncoded_cases_age) <= 1)
    groups = table(study, "coding_by_group")
    if len(groups):
        sensitivity = groups.set_index(["factor", "level"])["coding_sensitivity"]
        uncoded = (rows["coded"] * (1 / sensitivity - 1)).round()
        yield bool(uncoded.between(1, study.few).any())


def charts_from_review(study: Planted) -> Iterator[bool]:
    """The unavailable charts and the disagreements, by each figure that follows from them."""
    if table(study, "review").empty:
        return
    review = table(study, "review").set_index("measure")
    review = review.reindex(["if_unavailable", "agreement", "read_twice"])
    width = review["upper"]["if_unavailable"] - review["lower"]["if_unavailable"]
    disagreeing = (1 - review["estimate"]["agreement"]) * review["estimate"]["read_twice"]
    guesses = pd.Series([width * overall(study)["persons"], disagreeing])
    yield from guesses.round() == study.few


class Attack(NamedTuple):
    aim: str
    attempts: Callable[[Planted], Iterable[bool]]
    tables: tuple[str, ...]
    """The tables that it covers."""


ATTACKS = (
    Attack(
        "A rare name or a local path, in any file or the pack", names_and_paths, WITHOUT_FIGURES
    ),
    Attack("A count that is small or not rounded", exact_counts, WITH_COUNTS),
    Attack("A rate of a group or year with few coded", rates_of_a_hidden_count, BY_GROUP),
    Attack("The same of an arm of a cohort study", rates_of_a_small_arm, OF_NEW_CASES),
    Attack("The same of a variant with few persons", rates_of_a_small_variant, ("variants",)),
    Attack("Digits that the rounded counts do not give", digits_beyond_the_counts, OF_EVERYBODY),
    Attack(
        "A small count, from an algorithm's or signal's accuracy",
        count_from_accuracy,
        ("algorithms", "signal_accuracy"),
    ),
    Attack("A few persons' status, from a regression", status_from_regression, ("regression",)),
    Attack("The same from a standardised rate", status_from_standardising, ("standardised",)),
    Attack(
        "A few uncoded cases' number or age, from Table 1",
        uncoded_cases_from_table_one,
        ("characteristics", "coding_by_group"),
    ),
    Attack("A small count of charts, from a review", charts_from_review, ("review",)),
)


def check_coverage(studies: Iterable[Planted]) -> None:
    """Raises if a shared table has no attack, or an attacked table was never shared."""
    shared = {name for study in studies for name in shared_tables(study)}
    covered = {name for attack in ATTACKS for name in attack.tables}
    if shared != covered:
        raise RuntimeError(
            f"Shared and not attacked: {sorted(shared - covered)}. Attacked and never shared: "
            f"{sorted(covered - shared)}. Add an attack, or a study that shares the table."
        )
