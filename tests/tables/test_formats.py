"""The files of Excel, SAS, Stata, SPSS and R, and tables that are wide and sparse."""

import csv
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pyreadstat
import pytest
from hypothesis import given, settings, strategies as st

from omop_pu import InputError
from omop_pu.tables import reading, table
from omop_pu.tables.labelled import read_labelled

K = np.arange(60)
FRAME = pd.DataFrame(
    {
        "person": [f"p{each}" for each in K],
        "coded": (K % 6 == 0).astype(int),
        "cost": np.where(K % 9 == 1, np.nan, 0.25 * (K % 7)),
        "rare": np.where(K == 7, np.nan, K % 20 == 3),
        "site": np.where(K % 2, "far north", "south"),
    }
)
WRITERS = {
    "a.xlsx": lambda path: FRAME.to_excel(path, index=False),
    "a.feather": FRAME.to_feather,
    "factors.feather": FRAME.astype({"site": "category", "coded": bool}).to_feather,
    "a.parquet": FRAME.astype({"rare": "Int32"}).to_parquet,
    "a.dta": lambda path: FRAME.to_stata(path, write_index=False),
    "labels.dta": lambda path: pyreadstat.write_dta(
        FRAME.assign(site=1 + K % 2),
        path,
        variable_value_labels={"site": {1: "south", 2: "far north"}, "coded": {0: "-", 1: "Case"}},
    ),
    "a.sav": lambda path: pyreadstat.write_sav(FRAME, path),
    "v5.XPT": lambda path: pyreadstat.write_xport(FRAME, path, file_format_version=5),
    "v8.xpt": lambda path: pyreadstat.write_xport(FRAME, path, file_format_version=8),
}


def digest(source):
    return read_labelled(source, "coded", "person").digest()


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_same_table(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert digest(tmp_path / name) == digest(FRAME)


@pytest.mark.parametrize("suffix", [*reading.STATISTICAL_READERS, *reading.FEATHER_SUFFIXES])
@pytest.mark.parametrize("content", [b"", b"person,coded\n" * 200])
def test_a_damaged_file_is_refused(tmp_path, suffix, content):
    (path := tmp_path / f"a{suffix}").write_bytes(content)
    with pytest.raises(InputError, match="not a readable"):
        digest(path)


@pytest.mark.parametrize(
    ("separator", "quoting"),
    [*((each, csv.QUOTE_NONNUMERIC) for each in " \t,;"), ("\t", csv.QUOTE_NONE)],
)
@pytest.mark.parametrize("row_names", [True, False])
def test_write_table_of_r(tmp_path, separator, quoting, row_names):
    named = FRAME.set_axis([str(2 * each + 1) for each in K])
    options = {"index": row_names, "index_label": False, "na_rep": "NA"}
    named.to_csv(path := tmp_path / "a.txt", sep=separator, quoting=quoting, **options)
    assert digest(path) == digest(FRAME)


@settings(max_examples=15)
@given(st.lists(st.sampled_from([0.0] * 12 + [1.0, -2.5, np.nan]), min_size=60, max_size=60))
def test_holding_a_column_sparsely_changes_nothing(values):
    sparsely = digest(frame := FRAME.assign(more=values))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reading, "MOSTLY_ZERO", 2)
        assert digest(frame) == sparsely


def test_the_limit_counts_the_cells_that_are_held(monkeypatch):
    monkeypatch.setattr(table, "MAX_CELLS", 500)
    digest(FRAME.assign(**{f"x{each}": each == K for each in K}))
    with pytest.raises(InputError, match="past the limit"):
        digest(FRAME.assign(**{f"x{each}": each != K for each in K}))


@pytest.mark.slow
def test_a_wide_sparse_table_is_read_in_little_memory(tmp_path):
    random = np.random.default_rng(0)
    columns = {f"x{n}": pa.array(random.random(100_000) < 0.02) for n in range(1_201)}
    ones = sum(column.true_count for column in columns.values()) - columns["x0"].true_count
    schema = pa.schema((name, pa.int64()) for name in columns)
    with pyarrow.parquet.ParquetWriter(path := tmp_path / "wide.parquet", schema) as writer:
        for batch in pa.table(columns).to_batches(20_000):
            writer.write(batch.cast(schema))
    script = (
        "import sys; from omop_pu.tables.labelled import read_labelled; "
        "matrix = read_labelled(sys.argv[1], 'x0').matrix; "
        "peak = open('/proc/self/status').read().split('VmHWM:')[1].split()[0]; "
        "print(*matrix.shape, matrix.nnz, peak)"
    )
    *found, kilobytes = map(
        int, subprocess.check_output([sys.executable, "-c", script, path]).split()
    )
    assert found == [100_000, 1_200, ones]
    assert kilobytes < 1_500_000
