"""Results that can show themselves, in a notebook for example."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from pydantic import Field

from omop_pu.disclosure.suppression import suppress
from omop_pu.report.exports.csv_files import data_frames
from omop_pu.report.figures.estimates import report_figures
from omop_pu.report.html.summary import summary_html, summary_text
from omop_pu.results.models import Results, SharedResults


class Findings(Results):
    """`Results` with nothing hidden, which show only what may be shared.

    Notebooks get passed on, so the summary, the tables and the figures hide small counts as the
    run's report does.

    Attributes
    ----------
    folder : pathlib.Path or None
        Where the run was written, if anywhere.
    disclosure : tuple of int
        The minimum cell count and the rounding of what is shown.
    """

    folder: Path | None = Field(default=None, exclude=True)
    disclosure: tuple[int, int] = Field(default=(5, 0), exclude=True)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Give the report's tables as tidy data frames.

        Returns
        -------
        dict of pandas.DataFrame
            By the name of the table's CSV file, such as ``"strata"``. Hidden values are missing.
        """
        return data_frames(self._shared())

    def figures(self) -> dict[str, Figure]:
        """Give the report's figures, to show, restyle or save.

        Returns
        -------
        dict of matplotlib.figure.Figure
            By the name of the figure's file, such as ``"prevalence"``.
        """
        return report_figures(self._shared())

    def _shared(self) -> SharedResults:
        return suppress(self, *self.disclosure)

    def _repr_html_(self) -> str:
        return summary_html(self._shared())

    def __repr__(self) -> str:
        return f"<{summary_text(self._shared())}>"

    __str__ = __repr__

    def __eq__(self, other: object) -> bool:
        """Equal to any `Results` with the same values, wherever they are stored."""
        return isinstance(other, Results) and self.model_dump() == other.model_dump()
