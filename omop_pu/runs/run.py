"""The results of one run, together with the person-level data behind them."""

from pathlib import Path

import pandas as pd
from pydantic import ConfigDict, Field, InstanceOf

from omop_pu.analysis.inputs import Inputs
from omop_pu.core.errors import InputError
from omop_pu.results.models import Results
from omop_pu.runs.findings import Findings


class Run(Findings):
    """The results of a study with nothing hidden, and its person-level data.

    It has every attribute and method of `Findings`. The two below are never serialised or shown.

    Attributes
    ----------
    inputs : Inputs
        The feature `matrix`, and `features`, a data frame that names its columns.
    persons : pandas.DataFrame
        One row for each person, with `score` and `probability` where these could be estimated.
    """

    model_config = ConfigDict(arbitrary_types_allowed=True)

    inputs: InstanceOf[Inputs] = Field(exclude=True, repr=False)
    persons: pd.DataFrame = Field(exclude=True, repr=False)


def folder_of(run: Findings | str | Path) -> Path:
    """The folder of a run that is given as itself or by its path."""
    if isinstance(run, Findings) and run.folder:
        return run.folder
    if isinstance(run, Results):
        raise InputError("These results have no run folder. Run the study again with `out`.")
    return Path(run)
