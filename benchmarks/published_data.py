"""The data sets of Kumar and Lambert (2024), with positives hidden as they describe."""

import os
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

from omop_pu.core.errors import InputError
from omop_pu.estimation.inputs import Flags, Floats

KDD_FEATURES = 78
HIDDEN_BY_CLASS = np.array([1, 2, 4, 8, 16]) / 31

Data = tuple[Floats, Flags, Flags]
"""Features, labels and truth."""


def data_folder() -> Path:
    default = Path(__file__).parent.parent.parent / "shared" / "data"
    return Path(os.environ.get("OMOP_PU_DATA", default)) / "benchmarks"


def load(name: str, alpha: float, seed: int, labelled: int = 2000, unlabelled: int = 6000) -> Data:
    """`name` is synthetic, synthetic_snar, a table in the data folder, or KDD's full path."""
    generator = np.random.default_rng([seed, round(1000 * alpha)])
    if name.startswith("synthetic"):
        shares = HIDDEN_BY_CLASS if name == "synthetic_snar" else np.ones(1)
        return _synthetic(shares, alpha, labelled, unlabelled, generator)
    features, truth = _real(name)
    hidden = round(alpha / (1 - alpha) * (~truth).sum())
    labels = truth.copy()
    labels[generator.permutation(np.flatnonzero(truth))[:hidden]] = False
    return features, labels, truth


def _synthetic(
    shares: Floats, alpha: float, labelled: int, unlabelled: int, generator: np.random.Generator
) -> Data:
    hidden = np.round(alpha * unlabelled * shares).astype(int)
    shown = np.r_[0, np.full(len(shares), labelled // len(shares))]
    sizes = shown + np.r_[unlabelled - hidden.sum(), hidden]
    features, classes = make_classification(
        n_samples=int(sizes.max()) * len(sizes),
        n_features=50,
        n_informative=50,
        n_redundant=0,
        n_classes=len(sizes),
        n_clusters_per_class=1,
        class_sep=0.3,
        flip_y=0,
        random_state=int(generator.integers(2**31)),
    )
    rows = np.concatenate([np.flatnonzero(classes == k)[:size] for k, size in enumerate(sizes)])
    labels = np.concatenate([np.arange(size) < n for size, n in zip(sizes, shown, strict=True)])
    return features[rows], labels, classes[rows] > 0


@cache
def _real(name: str) -> tuple[Floats, Flags]:
    if os.sep in name:
        return read_kdd(Path(name))
    path = data_folder() / f"{name}.csv.gz"
    if not path.is_file():
        raise InputError(f"{path} is missing. Point OMOP_PU_DATA at the public data sets.")
    table = pd.read_csv(path)
    return table.drop(columns="truth").to_numpy(dtype=float), table["truth"].to_numpy(dtype=bool)


def read_kdd(path: Path) -> tuple[Floats, Flags]:
    """KDD Cup 2004's phy_train.dat: on each line an id, the class and 78 features."""
    shape = f"each line needs an id, a class of 0 or 1, and {KDD_FEATURES} numbers"
    try:
        table = np.loadtxt(path, ndmin=2)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {error} Give phy_train.dat; {shape}.") from None
    if table.shape[1] != KDD_FEATURES + 2 or set(table[:, 1]) != {0, 1}:
        raise InputError(f"{path} is not KDD Cup 2004's phy_train.dat: {shape}.")
    return table[:, 2:], table[:, 1] == 1
