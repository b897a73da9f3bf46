"""Results whose strata are counted from a given list of persons, with made-up estimates."""

from itertools import combinations

import pandas as pd

from omop_pu import Results
from omop_pu.results.models import Prevalence
from omop_pu.stats.intervals import wilson_limits

SENSITIVITY = 0.47123


def prevalence_of(persons, coded):
    lower, upper = wilson_limits(coded, persons)
    found = {"coded": {"estimate": coded / persons, "lower": lower, "upper": upper}}
    if 0 < coded < 0.4 * persons:
        cases = coded / persons / SENSITIVITY
        ends = {"lower": 0.9 * cases, "upper": 1.1 * cases}
        found |= {
            "corrected": {"estimate": cases, "method": "roc_mixture", **ends},
            "plausible": {**ends, "headline_gamma": 0, "gamma": 0.7, "curve": []},
            "coding_sensitivity": SENSITIVITY,
        }
    return Prevalence(**found)


def _stratum(levels, persons, coded):
    return {
        "levels": levels,
        "population": {"persons": persons, "coded": coded},
        "prevalence": prevalence_of(persons, coded),
        "verdict": "caution",
    }


def _difference(one, other):
    gap = one["prevalence"].coded.estimate - other["prevalence"].coded.estimate
    contrast = {"estimate": gap, "lower": gap - 0.1, "upper": gap + 0.1, "direction": "unclear"}
    measures = dict.fromkeys(("coded", "corrected", "coding_sensitivity"), contrast)
    factor = next(iter(one["levels"]))
    return {"factor": factor, "levels": one["levels"], "reference": other["levels"], **measures}


def stratified_results(cells: pd.DataFrame, by):
    """`cells` has a column for each factor, and the counts `persons` and `coded`."""
    cells = cells[cells.persons > 0]
    persons, coded = int(cells.persons.sum()), int(cells.coded.sum())

    def table(names):
        sums = cells.groupby(list(names))[["persons", "coded"]].sum().reset_index()
        return [
            _stratum({name: row[name] for name in names}, row["persons"], row["coded"])
            for row in sums.to_dict("records")
        ]

    factors = [name for name in cells.columns[:-2] if cells[name].nunique() > 1]
    share, alpha = coded / persons, 0.0312345
    points = [
        {"repeat": 1, "removed": gone / persons, "uncoded": alpha * (1 - (coded - gone) / persons)}
        for gone in (round(level * coded) for level in (0, 0.1, 0.2, 0.3, 0.4))
    ]
    line = dict.fromkeys(("slope", "slope_lower", "slope_upper", "shrunk_slope"), 1.0) | {
        "intercept": alpha * (1 - share),
        "corrected_prevalence": share + alpha * (1 - share),
        "why_not_corrected": None,
        "points": points,
    }
    method = {"alpha": alpha, "prevalence": line["corrected_prevalence"], "label_removal": line}
    return Results(
        name="Test",
        population={"persons": persons, "coded": coded},
        attrition=[{"reason": "Everyone", "excluded": 0, "remaining": persons}],
        verdict="caution",
        checks=[],
        prevalence=prevalence_of(persons, coded),
        methods={"roc_mixture": method | {"details": {"rows": persons}}},
        strata=[row for names in by for row in table(names)],
        differences=[
            _difference(*pair)
            for names in by
            for pair in combinations(table(names), 2)
            if len(names) == 1 and all(row["prevalence"].corrected for row in pair)
        ],
        characteristics=[
            {
                "factor": name.removesuffix("_group"),
                "level": row["levels"][name],
                **row["population"],
                "uncoded_cases": row["population"]["coded"] * (1 / SENSITIVITY - 1),
            }
            for name in factors
            for row in table([name])
        ],
        seed=0,
        versions={},
    )
