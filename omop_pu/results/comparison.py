"""The shape of a comparison's results.json. It is made from shared results alone."""

from collections.abc import Sequence
from html import escape
from typing import Literal

import pandas as pd
from pydantic import BaseModel, ConfigDict

from omop_pu.core.notice import Notice
from omop_pu.results.estimate import Estimate
from omop_pu.results.models import FORMAT_VERSION, Basis, Headline, Verdict

Kind = Literal[
    "prevalence",
    "standardised",
    "ratio",
    "regression",
    "algorithm",
    "risk",
    "rate",
    "risk_ratio",
    "rate_ratio",
]
CODED, CORRECTED = "coded", "corrected"
"""The `measure` of a pooled risk or rate, or of their ratio."""
Scale = Literal["share", "ratio", "difference"]
HETEROGENEOUS = 0.05
"""Sites differ if the test of heterogeneity gives a lower p-value."""


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, from_attributes=True)


class ComparedRun(_Frozen):
    name: str
    condition: str | None
    period: str | None
    """These two are None for a table."""
    persons: int | None
    coded: Estimate
    corrected: Headline | None
    verdict: Verdict
    why_not: str | None
    """Why there is no corrected prevalence."""
    faults: list[str] = []
    """Its urgent warnings, each in a few words."""
    settings: dict[str, str]
    """Its values of the settings in which the runs differ."""


class Pooled(Estimate):
    """The random-effects mean of one figure over the sites."""

    kind: Kind = "prevalence"
    scale: Scale = "share"
    """A share is pooled in log odds, a rate or ratio in logarithms, and a difference as it is."""
    name: str | None = None
    """A regression's formula, or an algorithm's name."""
    term: str | None = None
    measure: str | None = None
    """A regression's, one of an algorithm's accuracies, or for new cases `CODED` or `CORRECTED`."""
    basis: Basis
    """The best of `bases`, which are all that it rests on."""
    bases: list[Basis] = []
    range_only: bool = False
    levels: dict[str, str]
    """Of a stratum. Empty for the whole population."""
    reference: dict[str, str] = {}
    """The stratum to which a ratio compares that one, or a regression term's reference levels."""
    of_codes: Estimate | None = None
    """The same pool if the coded were the cases."""
    sites: list[str]
    left_out: dict[str, str]
    """Every other site, with the reason."""
    prediction: Estimate | None
    """The 95% interval for a new site's value. It needs three sites."""
    tau_squared: float
    """The variance between sites, on the scale of pooling."""
    i_squared: float
    heterogeneity_p_value: float


class Comparison(_Frozen):
    """Several runs side by side, and pooled if that was asked.

    Attributes
    ----------
    kind : str
        Always "comparison".
    measure : {"prevalence", "rate"}
        What the runs' estimates and the main pools are. Studies with follow-up give their rates.
    format_version : int
        The version of the format of comparison.json.
    runs : list of ComparedRun
        Each run's name, estimates, verdict and urgent faults, in the order given.
    differences : list of str
        The settings in which the runs differ.
    pooled : Pooled or None
        The pooled prevalence of all the sites that have an estimate.
    pooled_by_basis : list of Pooled
        The same from the sites with charts alone, with tests alone, and with records alone.
    pooled_strata : list of Pooled
        The pooled prevalence in each stratum.
    pooled_figures : list of Pooled
        The standardised rates, risks, ratios, regression terms and algorithms' accuracy.
    warnings : list of Notice
        Each has a `code` and a `message`.
    """

    kind: Literal["comparison"] = "comparison"
    measure: Literal["prevalence", "rate"] = "prevalence"
    format_version: int = FORMAT_VERSION
    runs: list[ComparedRun]
    differences: list[str]
    pooled: Pooled | None = None
    pooled_by_basis: list[Pooled] = []
    pooled_strata: list[Pooled] = []
    pooled_figures: list[Pooled] = []
    warnings: list[Notice] = []

    @property
    def totals(self) -> list[Pooled]:
        """The pool of all sites, and those of one basis that differ from it."""
        if not self.pooled:
            return []
        return [self.pooled, *(x for x in self.pooled_by_basis if x.bases != self.pooled.bases)]

    def table(self) -> pd.DataFrame:
        """Give the runs as a tidy data frame.

        Returns
        -------
        pandas.DataFrame
            One row for each run, with the columns of comparison.csv.
        """
        return flattened(self.runs)

    def _repr_html_(self) -> str:
        pools = [*self.totals, *self.pooled_strata, *self.pooled_figures]
        frames = [self.table(), *([flattened(pools)] if pools else [])]
        notes = (f"<p>{escape(each.message)}</p>" for each in self.warnings)
        shown = (_without_points(frame).to_html(index=False, na_rep="") for frame in frames)
        return "".join([*shown, *notes])


def _without_points(frame: pd.DataFrame) -> pd.DataFrame:
    """Blanks each estimate of which only the range may be quoted."""
    for prefix in ("", "corrected_"):
        if (flag := f"{prefix}range_only") in frame and (name := f"{prefix}estimate") in frame:
            frame = frame.assign(**{name: frame[name].mask(frame[flag].eq(True))})
    return frame


def flattened(rows: Sequence[BaseModel]) -> pd.DataFrame:
    """Give a row of plain cells for each model. A list becomes one text."""
    frame = pd.json_normalize([row.model_dump() for row in rows], sep="_").dropna(axis=1, how="all")
    return frame.map(lambda cell: "; ".join(cell) if isinstance(cell, list) else cell)
