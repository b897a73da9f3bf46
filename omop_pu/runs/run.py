"""The results of one run, together with the person-level data behind them."""

import pandas as pd
from pydantic import ConfigDict, Field, InstanceOf

from omop_pu.analysis.inputs import Inputs
from omop_pu.results.models import Results


class Run(Results):
    """Unsuppressed results. `persons` and `inputs` are person-level, and never serialised."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    inputs: InstanceOf[Inputs] = Field(exclude=True, repr=False)
    persons: pd.DataFrame = Field(exclude=True, repr=False)
    """The inputs' persons with their `score` and `probability`, where these could be estimated."""
