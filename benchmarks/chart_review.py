"""Coverage and width of the chart review's intervals, with answers from the simulator's truth.

python -m benchmarks.chart_review [--seeds N] [--samples N] [--size N] [SCENARIO ...]
"""

import argparse

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.populations import population
from omop_pu.estimation import PULSCAR, Scorer
from omop_pu.estimation.inputs import Flags
from omop_pu.stats.intervals import proportion_interval
from omop_pu.validation.chart_review import Design, Tally, design_sample

COLUMNS = {
    "truth": "True prevalence",
    "estimate": "Mean estimate",
    "prevalence": "Coverage",
    "width": "Mean width",
    "simple_width": "Width, simple random sample",
    "ppv": "Coverage, PPV",
    "sensitivity": "Coverage, sensitivity",
}


def one_review(design: Design, coded: Flags, cases: Flags, seed: int) -> dict[str, float]:
    drawn = design.draw(seed)
    found = np.bincount(design.bands[drawn[cases[drawn]]], minlength=len(design.charts))
    tally = Tally(design.persons, design.charts, found)
    prevalence = tally.prevalence()
    assert prevalence is not None
    against_truth = {
        "prevalence": (prevalence, cases.mean()),
        "ppv": (tally.positive_predictive_value(), cases[coded].mean()),
        "sensitivity": (tally.sensitivity(), coded[cases].mean()),
    }
    return {
        "truth": cases.mean(),
        "estimate": prevalence.estimate,
        "width": prevalence.upper - prevalence.lower,
    } | {
        name: interval is not None and interval.lower <= truth <= interval.upper
        for name, (interval, truth) in against_truth.items()
    }


def simple_sample_width(cases: Flags, size: int) -> float:
    """The exact mean width of Wilson's interval."""
    chances = stats.hypergeom.pmf(np.arange(size + 1), len(cases), cases.sum(), size)
    intervals = [proportion_interval(found, size) for found in range(size + 1)]
    return float(chances @ [each.upper - each.lower for each in intervals])


def measure(scenario: str, seed: int, samples: int, size: int) -> pd.DataFrame:
    cohort, features, truth = population(scenario, seed)
    coded, cases = cohort.coded, truth["case"].to_numpy(dtype=bool)
    scores = Scorer().score(features.matrix, coded, seed)
    alpha = PULSCAR(random_state=seed).fit_scores(scores).alpha_
    design = design_sample(coded, scores.probabilities, size, alpha * (~coded).sum())
    reviews = [one_review(design, coded, cases, seed * samples + k) for k in range(samples)]
    return pd.DataFrame(reviews).assign(simple_width=simple_sample_width(cases, size))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", default=["hurdle", "ruleout"])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--samples", type=int, default=200, help="for each seed")
    parser.add_argument("--size", type=int, default=300)
    given = parser.parse_args()
    print("| Scenario | " + " | ".join(COLUMNS.values()) + " |\n" + "|---" * 8 + "|")
    for scenario in given.scenarios:
        runs = [measure(scenario, seed, given.samples, given.size) for seed in range(given.seeds)]
        means = pd.concat(runs).mean()
        print(f"| `{scenario}` | " + " | ".join(f"{means[name]:.1%}" for name in COLUMNS) + " |")


if __name__ == "__main__":
    main()
