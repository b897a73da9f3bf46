"""A regression's variables, and the codes that stand for no answer."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

from omop_pu.tables.table import Table
from omop_pu.tables.variables import missing_codes, read_variable

RNG = np.random.default_rng(0)
SCALES = {
    "yes or no": RNG.integers(0, 2, 200),
    "one or two": RNG.integers(1, 3, 200),
    "one to five": RNG.integers(1, 6, 200),
    "one to seven": RNG.integers(1, 8, 200),
    "years": RNG.integers(6, 21, 200),
    "age": RNG.integers(18, 81, 200),
    "weight": RNG.normal(27, 4, 200).round(1),
}


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("codes", [[-1], [-9], [-2, -1], [-99], [98, 99], [999], [-9, 9999]])
@pytest.mark.parametrize("persons", [1, 12])
def test_a_code_beside_a_scale_is_found(scale, codes, persons):
    assert missing_codes(np.r_[SCALES[scale], codes * persons].astype(float)) == codes


@pytest.mark.parametrize("scale", list(SCALES)[:4])
def test_a_nine_beside_a_short_scale_is_found(scale):
    assert missing_codes(np.r_[SCALES[scale], 9.0]) == [9]


@pytest.mark.parametrize(
    "values",
    [
        *SCALES.values(),
        RNG.integers(0, 10, 200),
        RNG.integers(18, 100, 2000),
        RNG.integers(-2, 3, 200),
        RNG.integers(-7, 20, 200),
        RNG.choice([-1, 1], 200),
        RNG.choice([0, 3, 6, 9], 200),
        RNG.normal(size=200).round(1),
        np.r_[RNG.integers(0, 6, 200), 6, 6, 6, 6, 7, 9],
    ],
)
def test_true_values_are_not_taken_for_codes(values):
    assert missing_codes(values.astype(float)) == []


@given(st.integers(0, 5), st.integers(3, 120))
@settings(max_examples=40, derandomize=True)
def test_an_unbroken_scale_has_no_codes(lowest, length):
    assert missing_codes(np.repeat(np.arange(lowest, lowest + length, dtype=float), 20)) == []


@pytest.mark.parametrize(
    ("cells", "labels", "expected"),
    [
        (["Yes", "no", "9", "Don\N{RIGHT SINGLE QUOTATION MARK}t know"], {}, [1, 0, None, None]),
        (["12", "3", "Refused", "not asked"], {}, [12, 3, None, None]),
        ([12, 0, 97, 98], {0: "None", 97: "Refused", 98: "98. DK"}, [12, 0, None, None]),
        ([0, 1, 9, 1], {0: "Yes", 9: "Not asked"}, [1, 0, None, 0]),
        ([0, 1, 1, 0], {0: "Alive", 1: "Dead"}, [0, 1, 1, 0]),
    ],
)
def test_words_and_labels_for_no_answer_are_gaps(cells, labels, expected):
    table = Table(pd.DataFrame({"x": cells}), value_labels={"x": labels})
    np.testing.assert_array_equal(read_variable(table, "x"), np.array(expected, dtype=float))
