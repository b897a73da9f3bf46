"""The leading conditions and drugs of the coded, the estimated uncoded cases and the rest."""

import numpy as np
import pandas as pd

from omop_pu.analysis.inputs import Inputs
from omop_pu.estimation.inputs import Flags, carrier_counts, dense
from omop_pu.results.models import ProfileRow

CARRIES = "has: "
"""Starts the name of each column of the persons that says who carries a leading feature."""
LEADING = 5
# A table's feature that more persons have is a quantity, such as age.
COMMONEST = 0.8


def leading_features(inputs: Inputs) -> tuple[tuple[str, ...], Flags]:
    """The features that most coded persons carry, and who carries each."""
    features = inputs.features.assign(coded=carrier_counts(inputs.matrix[inputs.labels]))
    ranked = features[features["coded"] > 0].sort_values("coded", ascending=False, kind="stable")
    if "domain" in ranked:
        domains = [ranked[ranked["domain"] == name][:LEADING] for name in ("Condition", "Drug")]
        chosen = pd.concat(domains)
    else:
        shares = carrier_counts(inputs.matrix)[ranked.index] / len(inputs.persons)
        chosen = ranked[shares < COMMONEST][: 2 * LEADING]
    carriers = np.zeros((len(inputs.persons), len(chosen)), dtype=bool)
    for k, column in enumerate(chosen.index):
        carriers[:, k] = dense(inputs.matrix[:, [column]])[:, 0] != 0
    return tuple(name.replace(" (days)", "") for name in chosen["name"]), carriers


def profile(persons: pd.DataFrame) -> list[ProfileRow]:
    coded = persons["coded"].to_numpy(dtype=bool)
    risks = persons["probability"].to_numpy() * ~coded if "probability" in persons else 0 * coded
    weights = {"coded": 1 * coded, "uncoded": risks, "others": ~coded - risks}
    rows = []
    for name in (name for name in persons if name.startswith(CARRIES)):
        has = persons[name].to_numpy(dtype=bool)
        shares = {key: x @ has / x.sum() if x.sum() >= 1 else None for key, x in weights.items()}
        cells = np.bincount(2 * coded + has)
        smallest = int(cells[cells > 0].min())
        rows.append(ProfileRow(name=name.removeprefix(CARRIES), smallest_count=smallest, **shares))
    return rows
