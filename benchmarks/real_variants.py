"""The real tasks as they are, and with the faults that real codes have.

A variant is named like "meps_asthma.ppv75". Each is drawn with a seed that its name gives.
"""

from pathlib import Path
from zlib import crc32

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

SOURCES = {
    "meps": "MEPS",
    "meps2": "MEPS",
    "rx": "NHANES",
    "exam": "NHANES",
    "emergency": "NHAMCS",
    "admitted": "NHAMCS",
    "office": "NAMCS",
    "icu": "eICU",
    "hospital": "130 US hospitals",
}
FALSE_CODES = {"ppv85": 0.85, "ppv75": 0.75, "ppv60": 0.6}
UNEQUAL = "unequal"
WEIGHTED = "weighted"
NO_FEATURES = ["id", "label", "truth", "code_days"]
SINGLE_AMONG_FALSE = 0.75
SAMPLED_SHARE = 0.4


def source_of(name: str) -> str:
    return SOURCES[name.partition("_")[0]]


def read_task(name: str, data: Path) -> pd.DataFrame:
    """Read a task or one of its variants, indexed by id."""
    task, _, variant = name.partition(".")
    table = pd.read_parquet(data / "real" / f"{task}.parquet")
    table = table.drop(columns="code_days_year_2", errors="ignore")
    table = table.set_index("id", drop=False)
    rng = np.random.default_rng(crc32(name.encode()))
    if variant in FALSE_CODES:
        return with_false_codes(table, FALSE_CODES[variant], rng)
    if variant == UNEQUAL:
        return with_unequal_detection(table, rng)
    if variant == WEIGHTED:
        return weighted_sample(table, rng)
    return table


def with_false_codes(table: pd.DataFrame, ppv: float, rng: np.random.Generator) -> pd.DataFrame:
    """Give codes to non-cases, by their likeness to the cases and their visits, down to this PPV.

    Three in four get one code day. The others repeat as the cases with repeats do, which is more
    than the product assumes.
    """
    features = (table.drop(columns=NO_FEATURES) != 0).astype(float)
    classifier = LogisticRegression(solver="newton-cholesky").fit(features, table["truth"])
    likeness = classifier.predict_proba(features)[:, 1]
    chances = likeness * np.sqrt(table["visits"]) * (table["truth"] == 0)
    count = round(table["label"].sum() * (1 - ppv) / ppv)
    chosen = rng.choice(table.index, count, replace=False, p=chances / chances.sum())
    repeats = rng.choice(table.loc[table["code_days"] > 1, "code_days"], count)
    days = np.where(rng.random(count) < SINGLE_AMONG_FALSE, 1, repeats)
    table = table.astype({"label": int, "code_days": int})
    table.loc[chosen, "label"] = 1
    table.loc[chosen, "code_days"] = days
    return table


def with_unequal_detection(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Expose a random half, and take every code from half of the others. The true ratio is 1."""
    exposed = rng.random(len(table)) < 0.5
    overlooked = ~exposed & (rng.random(len(table)) < 0.5)
    table = table.assign(exposed=exposed.astype(int))
    table.loc[overlooked, list(table.filter(["label", "code_days"]))] = 0
    return table


def weighted_sample(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Draw a survey that favours the old and the frequent visitors, with each row's `weight`."""
    traits = table.filter(["age"]).join(np.log1p(table.filter(["visits"])))
    favour = ((traits - traits.mean()) / traits.std()).fillna(0).sum(axis=1)
    chances = np.exp(0.6 * favour)
    chances = (SAMPLED_SHARE * chances / chances.mean()).clip(0.05, 1)
    drawn = rng.random(len(table)) < chances
    return table.assign(weight=1 / chances)[drawn]
