"""A table whose notes show 90% of the cases and 3% of the others, and a reader of those notes."""

import re

import numpy as np
import pandas as pd

from omop_pu import read_with_model
from omop_pu.review.model.store import all_verdicts
from tests.support.model_server import looks_for

SIZE = 6000
RANDOM = np.random.default_rng(0)
CASE = RANDOM.random(SIZE) < 0.12
NOTED = RANDOM.random(SIZE) < np.where(CASE, 0.9, 0.03)
FINDING = "crystals in the joint fluid"
TABLE = pd.DataFrame(
    {
        "id": np.arange(SIZE) + 7_100_000,
        "coded": CASE & (RANDOM.random(SIZE) < 0.4),
        "urate": RANDOM.normal(5 + CASE).round(1),
        "site": RANDOM.choice(["north", "south"], SIZE),
        "MRN": [f"H{n:06}" for n in range(SIZE)],
    }
)
TABLE["note"] = [
    f"Patient {id_}, visit {number}. Found {FINDING if is_noted else 'nothing'}."
    for number, (id_, is_noted) in enumerate(zip(TABLE.id, NOTED, strict=True))
]
READER = looks_for(FINDING)


def row_of(request):
    return int(re.search(r"visit (\d+)", request.chart)[1])


def read(folder, server, size=40, model="stand-in", **options):
    return read_with_model(folder, server.url, model, size, **{"condition": "gout"} | options)


def verdicts_in(folder):
    """Gives the stored verdicts by the table's row."""
    stored = all_verdicts(folder / "private/review")
    return {int(person) - TABLE.id[0]: each for person, each in stored.items()}


def answered(path):
    sheet = pd.read_csv(path)
    return sheet.assign(case=CASE[sheet.person_id - TABLE.id[0]])
