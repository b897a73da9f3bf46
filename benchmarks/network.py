"""Pools five simulated sites, of which two review charts, and sets that against the truth.

Each site is analysed once and reviewed a few times. Networks then draw sites and reviews anew.
"""

from typing import Any

import numpy as np
from scipy.special import expit, logit

from benchmarks.jobs import run_jobs
from benchmarks.pages import benchmark_parser, markdown_table, publish
from benchmarks.populations import reported_seeds
from omop_pu import Scores, suppress
from omop_pu.pooling.network import pooled_figures
from omop_pu.results.models import SharedResults
from tests.support.analysis import RULES, charts_from, from_scores
from tests.support.mixtures import coded_population

MEAN, SPREAD = 0.1, 0.25
"""The sites' prevalences are normal in log odds, with this median and standard deviation."""
PERSONS, CHARTS, REVIEWS = 5000, 300, 2
SITES, REVIEWING, NETWORKS = 5, 2, 400
# How severity drives coding, the share of cases with no trace, and the share of false codes.
CODING = {
    "random": (0.0, 0.0, 0.0),
    "selective": (1.0, 0.0, 0.0),
    "unseen cases": (0.0, 0.35, 0.0),
    "false codes": (0.0, 0.0, 0.25),
}

Site = dict[str, Any]


def network_site(coding: str, seed: int) -> Site:
    """Its true prevalence, and its shared results from records alone and after each review."""
    selection, unseen, false = CODING[coding]
    seed += 1000 * list(CODING).index(coding)
    random = np.random.default_rng([seed, 1])
    prevalence = expit(random.normal(logit(MEAN), SPREAD))
    # Persons are drawn from a larger population by whether they are cases.
    persons, scores = coded_population(5 * PERSONS, selection=selection, seed=seed)
    case = persons["case"].to_numpy() & ~(persons["coded"] & (random.random(len(persons)) < false))
    hidden = unseen / (1 - unseen) * case.sum() / (~persons["case"]).sum()
    case = (case | (~persons["case"] & (random.random(len(persons)) < hidden))).to_numpy()
    cases = random.binomial(PERSONS, prevalence)
    rows = np.sort(np.r_[np.flatnonzero(case)[:cases], np.flatnonzero(~case)[: PERSONS - cases]])
    persons = persons.iloc[rows].reset_index(drop=True)
    study = from_scores(persons, Scores(scores.logits[rows], persons["coded"].to_numpy()))
    reviews = [charts_from(case[rows], study, CHARTS, seed + k) for k in range(REVIEWS)]
    shares = [suppress(study.run(RULES, x), RULES[0]) for x in (None, *reviews)]
    return {"truth": prevalence, "shares": [x.model_dump(mode="json") for x in shares]}


def network(sites: list[Site], random: np.random.Generator) -> np.ndarray:
    """The pool of all, of the records alone and of the charts alone, over either truth."""
    chosen = [sites[k] for k in random.choice(len(sites), SITES, replace=False)]
    reviews = [random.integers(1, REVIEWS + 1) * (k < REVIEWING) for k in range(SITES)]
    [whole, *_], [charts, *_] = pooled_figures(
        {str(k): site["shares"][reviews[k]] for k, site in enumerate(chosen)}
    )
    [records, *_], _ = pooled_figures({str(k): x["shares"][0] for k, x in enumerate(chosen)})
    own = expit(np.mean([logit(site["truth"]) for site in chosen]))
    return np.array([whole.ends, records.ends, charts.ends]) / np.array([MEAN, own])[:, None, None]


def cells(found: np.ndarray) -> list[str]:
    """For each pool its mean absolute error with the bias, and its coverage."""
    misses, held = found[..., 0] - 1, (found[..., 1] <= 1) & (found[..., 2] >= 1)
    width = np.median(found[:, 0, 2] / found[:, 0, 1])
    pairs = zip(np.abs(misses).mean(axis=0), misses.mean(axis=0), held.mean(axis=0), strict=True)
    shown = [x for a, b, c in pairs for x in (f"{a:.1%} ({b:+z.1%})", f"{c:.1%}")]
    return [*shown[:2], f"{width:.1f}", *shown[2:]]


def main() -> None:
    parser = benchmark_parser(__doc__)
    parser.add_argument("--sites", type=int, default=70, help="for each kind of coding")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    banks = {}
    for coding in CODING:
        jobs = [(coding, seed) for seed in reported_seeds(options.sites)]
        banks[coding] = [
            x | {"shares": list(map(SharedResults.model_validate, x["shares"]))}
            for x in run_jobs(network_site, jobs, options.jobs)
        ]
    banks["mixed"] = [site for bank in banks.values() for site in bank]
    random = np.random.default_rng(0)
    found = {k: np.array([network(x, random) for _ in range(NETWORKS)]) for k, x in banks.items()}
    headings = ["Coding", "All sites: error (bias)", "Coverage", "Ratio of the limits"]
    headings += [
        "Records alone: error (bias)",
        "Coverage",
        "Charts alone: error (bias)",
        "Coverage",
    ]
    tables = {
        title: markdown_table(
            headings, [[k.capitalize(), *cells(x[:, n])] for k, x in found.items()]
        )
        for n, title in enumerate(["network_mean", "mean_of_the_five_sites"])
    }
    publish("network", tables, options.update_docs)


if __name__ == "__main__":
    main()
