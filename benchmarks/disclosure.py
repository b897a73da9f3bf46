"""Attacks the shared results: how often can a reader who knows every formula get a count back?

Each made-up study has a few hundred coded persons in two groups, and one to four in a third. Whole
runs with planted small groups then have every table of their share/ folders attacked.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.pages import benchmark_parser, markdown_table, publish
from benchmarks.planted_studies import Planted, planted_studies
from benchmarks.share_attacks import ATTACKS, check_coverage
from omop_pu import Results, suppress
from omop_pu.prevalence.analysis import Analysis, Assumptions
from omop_pu.prevalence.records import records_of
from omop_pu.prevalence.results import build_results
from omop_pu.results.classes import significant
from omop_pu.results.counts import Population
from omop_pu.results.estimate import Estimate
from omop_pu.results.models import MIXTURE, TWICE, Fitted, MethodResult

Cells = dict[str, tuple[int, int]]
"""Each group's persons and coded."""
Sharing = Callable[[Results], Results]


def made_up_cells(seed: int) -> Cells:
    draw = np.random.default_rng(seed).integers
    cells = {name: (int(draw(800, 1500)), int(draw(60, 200))) for name in "ab"}
    return cells | {"few": (int(draw(60, 99)), int(draw(1, 5)))}


def results_of(cells: Cells, method: str) -> Results:
    """The product's figures, from a method's alpha or from twice the coded."""
    rows = [(name, k < coded) for name, (size, coded) in cells.items() for k in range(size)]
    persons = pd.DataFrame(rows, columns=["group: site", "coded"])
    share, alpha = persons["coded"].mean(), 0.2123456
    found = share + alpha * (1 - share)
    own = MethodResult(
        alpha=alpha, prevalence=found, corrected=Estimate.of(found * np.r_[1, 0.9, 1.1])
    )
    population = Population(persons=len(persons), coded=persons["coded"].sum())
    fitted = Fitted(name="", population=population, methods={MIXTURE: own}, seed=0, versions={})
    leading = fitted if method == MIXTURE else fitted.model_copy(update={"methods": {}})
    analysis = Analysis(
        fitted=fitted,
        assumed=Assumptions(columns=("site",)),
        checks=[],
        records=records_of(leading, persons, counted=False, named=method),
    )
    return build_results(analysis, persons, {})[0]


def by_the_rule(exact: Results) -> Results:
    return suppress(exact, 5)


def counts_only(exact: Results) -> Results:
    """What the rule avoids: rounded counts beside the exact rates to three digits."""
    shown, rates = suppress(exact, 5), exact.prevalence.model_dump()
    for name in ("coding_sensitivity", "positive_predictive_value"):
        rates[name] = significant(rates[name], 3)
    rates["corrected"]["estimate"] = significant(rates["corrected"]["estimate"], 3)
    rates["coded"] = shown.prevalence.coded
    return shown.model_copy(update={"prevalence": type(exact.prevalence).model_validate(rates)})


def guesses(shown: Results) -> Iterator[float]:
    """The number of coded persons, by each product of shared figures that would equal it."""
    size, found, own = shown.population.persons or 0, shown.prevalence, shown.methods[MIXTURE]
    assert found.corrected and found.uncoded_cases and own.alpha and own.prevalence
    total, ppv = found.corrected.ends[0], found.positive_predictive_value or 1
    yield size * found.coded.ends[0]
    sensitivity = found.coding_sensitivity or 0
    from_total = size * total * sensitivity / ppv
    from_uncoded = found.uncoded_cases.ends[0] * sensitivity / max(1 - sensitivity, 1e-9) / ppv
    yield from (from_total, from_uncoded, (from_total + from_uncoded) / 2)
    yield (size * total - found.uncoded_cases.ends[0]) / ppv
    yield size * (own.prevalence - own.alpha) / (1 - own.alpha)
    yield size * (total - own.alpha) / (1 - own.alpha)
    yield size * total / (2 - total)


def pins_the_hidden_cell(shown: Results) -> bool:
    """Whether one count alone fits the total and the other groups, however they were rounded."""
    known = [x.population.coded for x in shown.strata if x.population.coded is not None]
    errors = product(range(-2, 3), repeat=len(known) + 1)
    fitting = {(shown.population.coded or 0) - sum(known) + sum(each) for each in errors}
    return len(fitting & {1, 2, 3, 4}) == 1


def attack(sharing: Sharing, studies: int) -> dict[str, float]:
    """The best guess's share of hits. A second release has one or two coded persons fewer."""
    one, two, pinned = [], [], []
    for seed in range(studies):
        cells, lost, method = made_up_cells(seed), 1 + seed // 2 % 2, (TWICE, MIXTURE)[seed % 2]
        fewer = cells | {"a": (cells["a"][0] - lost, cells["a"][1] - lost)}
        first, second = (sharing(results_of(each, method)) for each in (cells, fewer))
        before, after = (np.array(list(guesses(each))) for each in (first, second))
        one.append(before.round() == sum(coded for _, coded in cells.values()))
        two.append((before - after).round() == lost)
        pinned.append(pins_the_hidden_cell(first))
    rates = (np.mean(one, axis=0).max(), np.mean(two, axis=0).max(), np.mean(pinned))
    return dict(zip(("count", "difference", "hidden"), map(float, rates), strict=True))


def attack_shares(home: Path, sizes: Iterable[int]) -> dict[str, list[bool]]:
    """For each aim, whether each attempt succeeded. The planted groups have these sizes."""
    studies: list[Planted] = []
    for few in sizes:
        folder = home / f"planted-home-{few}"
        folder.mkdir()
        studies += planted_studies(folder, few)
    check_coverage(studies)
    return {
        each.aim: [found for study in studies for found in each.attempts(study)] for each in ATTACKS
    }


def main() -> None:
    options = benchmark_parser(__doc__).parse_args()
    found = [attack(sharing, 200) for sharing in (by_the_rule, counts_only)]
    aims = {
        "count": "The exact number of coded, from a product of rates (a blind guess: 20%)",
        "difference": "The one or two coded persons by which two releases differ (50%)",
        "hidden": "A hidden count, for certain, from the total and the other groups",
    }
    rows = ([aim, *(f"{each[key]:.1%}" for each in found)] for key, aim in aims.items())
    headings = ["What the reader seeks", "Found under the rule", "With only the counts rounded"]
    with TemporaryDirectory() as home:
        attempts = attack_shares(Path(home), range(1, 5))
    planted = ([aim, len(each), sum(each)] for aim, each in attempts.items())
    tables = {
        "attack": markdown_table(headings, rows),
        "planted_groups": markdown_table(["What the reader seeks", "Attempts", "Found"], planted),
    }
    publish("disclosure", tables, options.update_docs)


if __name__ == "__main__":
    main()
