"""Dates and onsets as users write them."""

from datetime import date

import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

from omop_pu.core.errors import InputError
from omop_pu.tables.dates import read_dates
from omop_pu.tables.onsets import onset_days, read_onsets
from omop_pu.tables.table import Table

SPELLINGS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%Y-%m-%d 00:00:00", "%Y-%m-%dT13:45:10Z", "%d.%m.%Y"),
    *("%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y", "%d-%m-%Y", "%m/%d/%Y 0:00", "%d%b%Y", "%d-%b-%y"),
    *("%d %B %Y", "%B %d, %Y", "%A, %d %B %Y"),
)


def table(*cells, **others):
    return Table(pd.DataFrame({"onset": cells, **others}))


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.dates(date(1990, 1, 1), date(2026, 12, 31)), st.sampled_from(SPELLINGS))
def test_any_spelling_gives_the_same_day(day, spelling):
    cells = [each.strftime(spelling) for each in (day, date(2018, 3, 27))]
    assert read_dates(table(*cells), ["onset"], {}).onset.tolist() == [str(day), "2018-03-27"]


@pytest.mark.parametrize(
    ("cell", "stored"),
    [
        *(("2018", "2018"), (2018.0, "2018"), ("2018-3", "2018-03"), ("03/2018", "2018-03")),
        *(("March 2018", "2018-03"), (" Earlier ", "earlier"), ("?", "unknown"), ("N/A", "")),
        *((pd.Timestamp("2018-03-04"), "2018-03-04"), ("4.3.2018", "2018-03-04")),
    ],
)
def test_an_onset_keeps_its_precision(cell, stored):
    assert read_onsets(table(cell), "onset").tolist() == [stored]


@pytest.mark.parametrize("cell", ["43186", "Mar-19", "spring", "2018-02-30", "201803", "12", "1.5"])
def test_what_is_no_date_is_refused_with_its_place(cell):
    with pytest.raises(InputError, match=r"On row 1, .*Write the onset as"):
        read_onsets(table("2018", cell), "onset")


def test_day_and_month_are_never_guessed():
    with pytest.raises(InputError, match="could put the day or the month first"):
        read_onsets(table("3/4/2018"), "onset")
    with pytest.raises(InputError, match="Some dates put the day first"):
        read_onsets(table("13/4/2018", "4/13/2018"), "onset")
    respelled = table("3/4/2018", index_date=["27/2/2018"])
    assert read_onsets(respelled, "onset", "index_date").tolist() == ["2018-04-03"]


def test_the_days_that_an_onset_allows():
    assert onset_days("1970-02") == (31, 58)
    assert onset_days("1971") == (365, 729)
    assert onset_days("1970-01-03") == (2, 2)
