"""The time that hiding the small cells of a large crossing takes, and how many cover for them."""

from time import process_time

import numpy as np
import pandas as pd

from benchmarks.pages import benchmark_parser, markdown_table, publish
from omop_pu.disclosure.hidden_cells import choose_hidden

LEVELS = {"sex": 2, "age_group": 10, "race": 8, "ethnicity": 3, "year": 5}
MINIMUM = 5


def crossing(persons: int, by: list[list[str]]) -> frozenset:
    """Skewed groups, of which each person is in most years and is coded in some."""
    random = np.random.default_rng(0)
    factors = pd.DataFrame(
        {
            name: random.choice(
                count, persons, p=(shares := 0.7 ** np.arange(count)) / shares.sum()
            )
            for name, count in LEVELS.items()
            if name != "year"
        }
    ).astype(str)
    observed = random.random((persons, LEVELS["year"])) < 0.8
    coded = observed & (random.random(observed.shape) < 0.5) & (random.random((persons, 1)) < 0.08)
    period = factors.assign(coded=coded.any(axis=1))[observed.any(axis=1)]
    years = pd.concat(
        factors.assign(year=str(k), coded=coded[:, k])[observed[:, k]]
        for k in range(LEVELS["year"])
    )
    cells: dict[frozenset, tuple[int, int]] = {
        frozenset(): (len(period), int(period["coded"].sum()))
    }
    for names in [*([name] for name in factors), *by]:
        for levels, rows in (years if "year" in names else period).groupby(names):
            cells[frozenset(zip(names, levels, strict=True))] = len(rows), int(rows["coded"].sum())
    return frozenset(cells.items())


def main() -> None:
    options, rows = benchmark_parser(__doc__).parse_args(), []
    for by in (["sex", "race"], list(LEVELS)[:4], list(LEVELS)):
        cells, start = crossing(60_000, [by, ["race", "year"], ["year"]]), process_time()
        hidden = choose_hidden(cells, MINIMUM)
        small = sum(any(0 < x < MINIMUM for x in (n, coded, n - coded)) for _, (n, coded) in cells)
        seconds = f"{process_time() - start:.1f}"
        rows.append([", ".join(by), len(cells), small, len(hidden.coded) - small, seconds])
    headings = ["Crossing", "Cells", "Small", "Hidden to cover them", "CPU seconds"]
    publish("disclosure.md", {"hiding": markdown_table(headings, rows)}, options.update_docs)


if __name__ == "__main__":
    main()
