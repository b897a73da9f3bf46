"""An onset that is given as a year lies where the answer and the first code allow."""

import numpy as np
import pandas as pd

from omop_pu.prevalence.chart_onsets import with_onsets
from omop_pu.prevalence.charts import Chart, Charts
from omop_pu.prevalence.sample import Sample


def test_a_year_that_outlasts_the_time_at_risk_still_makes_a_new_case():
    coded = np.arange(100) < 50
    persons = pd.DataFrame(
        {
            "coded": coded,
            "index_date": pd.Timestamp("2018-12-31"),
            "risk_start": pd.Timestamp("2019-01-01"),
            "risk_end": pd.Timestamp("2019-01-31"),
            "first_code": pd.Series(pd.Timestamp("2019-01-10"), range(100)).where(coded),
            "died": False,
        }
    )
    sample = Sample(np.zeros(100, dtype=int), np.ones(1), np.arange(100))
    charts = with_onsets(Charts(sample, [Chart(True, [True], onset="2019")] * 100), persons, 0)
    days = np.array([each.onset_day for each in charts.charts])
    assert charts.values.all() and charts.undated == 0
    assert days[coded].max() == 10 and 25 < days[~coded].max() <= 31
