"""The inputs of the stored run folders.

With a release first on the path, `python tests/release/studies.py ARCHIVE` has it write them.
The study of 15a5326 named only the mixture and PULSCAR, and no `max_gamma`. The folder `rows`,
the minimum age and the standard population are in the archives from 2dbe068 on.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import omop_pu
import synthetic_cdm

STUDY = """\
name = "Stored study"
[period]
start = 2018-01-01
end = 2019-12-31
[population]
min_age = 18
[condition]
preset = "ptsd"
[analysis]
methods = ["roc_mixture", "repeat_codes", "pulscar", "km1", "km2"]
max_gamma = 0.9
[strata]
by = [["sex"], ["year"]]
standard_population = "us_2000"
[report]
min_cell_count = 11
"""
TABLE_OPTIONS = {"id_column": "id", "truth": "case", "methods": ["pulscar", "bbe"], "jobs": 1}
ROWS_OPTIONS = {"ignore": ["id", "case", "referral"], "by": ["site"], "methods": ["bbe"], "jobs": 1}
FORMULA = "case ~ site + lab"


def simulated():
    return synthetic_cdm.simulate(3500, "selective", seed=1, concepts=200)


def leaky_table():
    random = np.random.default_rng(0)
    case = random.random(1500) < 0.2
    coded = case & (random.random(1500) < 0.5)
    return pd.DataFrame(
        {
            "id": np.arange(1500),
            "coded": coded,
            "case": case,
            "lab": random.normal(2.5 * case).round(1),
            "referral": coded & (random.random(1500) < 0.8),
        }
    )


def table_without_ids():
    table = leaky_table()
    return table.assign(site=np.where(table.id % 3 == 0, "north", "south"))


def write_rows_folder(home):
    """A table's run without ids, with its matrix, a review, a regression and imputed data."""
    table = table_without_ids()
    folder = omop_pu.estimate_table(table, "coded", home / "rows", **ROWS_OPTIONS).folder
    sheet = pd.read_csv(omop_pu.sample_review(folder, 200))
    answers = np.where(table.case.iloc[sheet.row - 1], "yes", "no")
    omop_pu.estimate_review(folder, sheet.assign(case=answers))
    omop_pu.regress(folder, FORMULA)
    omop_pu.write_imputations(folder, FORMULA, 2)
    for part in ("share/figures", "private/kept"):
        shutil.rmtree(folder / part)


def write_folders(home):
    """`cdm` has a drawn sample and a filled sheet. `table` has its review in the results."""
    cdm = simulated()
    synthetic_cdm.write_cdm(cdm, f"sqlite:///{home}/cdm.sqlite")
    (home / "study.toml").write_text(STUDY)
    omop_pu.run_study(home / "study.toml", home / "cdm.sqlite", home / "cdm", jobs=1)
    omop_pu.estimate_table(leaky_table(), "coded", home / "table", **TABLE_OPTIONS)
    truths = {"cdm": cdm.truth.set_index("person_id").case, "table": leaky_table().case}
    for name, truth in truths.items():
        sheet = pd.read_csv(omop_pu.sample_review(home / name, 200))
        answers = np.where(sheet.person_id.map(truth), "yes", "no")
        sheet.assign(case=answers).to_csv(home / f"{name}_answers.csv", index=False)
    omop_pu.estimate_review(home / "table", home / "table_answers.csv")
    # Left out for their size: the database, the figures, the kept fits, and what nothing reads.
    (home / "cdm.sqlite").unlink()
    for name in truths:
        shutil.rmtree(home / name / "share/figures")
        shutil.rmtree(home / name / "private/kept")
        (home / name / "private/matrix.npz").unlink()
    write_rows_folder(home)
    for report in list(home.glob("*/share/report.*")):
        report.unlink()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_folders(Path(scratch))
        shutil.make_archive(sys.argv[1], "xztar", scratch)
