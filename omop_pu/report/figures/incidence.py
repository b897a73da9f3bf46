"""The plot of the coded and the corrected rates, in all and by arm."""

import numpy as np
from matplotlib.figure import Figure

from omop_pu.report import formats as f, incidence_findings
from omop_pu.report.figures import drawing
from omop_pu.results.layout import estimate_table
from omop_pu.results.models import SharedResults

ROW = 0.55
LABEL_WIDTH = 1.5
LABEL_LINES = 2


def incidence_drawings(results: SharedResults) -> dict[str, drawing.Drawing]:
    assert results.time_at_risk is not None
    table = estimate_table(results)
    arms = [x.levels for x in results.strata if list(x.levels) == [results.time_at_risk.arms]]
    groups = [levels for levels in ({}, *arms) if table.get("rate", "coded", levels)]
    if not groups:
        return {}
    is_corrected = incidence_findings.is_corrected(results)

    def draw(figure: Figure) -> None:
        width = drawing.WIDTH - LABEL_WIDTH - 0.35
        axes = drawing.panel(figure, LABEL_WIDTH + 0.1, 0.4, width, ROW * len(groups))
        for row, levels in enumerate(groups):
            for place, rate, style in (
                (row - 0.15, table.get("rate", "coded", levels), drawing.CODED),
                (row + 0.15, table.get("rate", "corrected", levels), drawing.CORRECTED),
            ):
                ends = 1000 * drawing.marked(rate).ends
                axes.plot(ends[1:], [place, place], color=style["color"])
                axes.plot(ends[0], place, clip_on=False, **style)
        names = (drawing.wrapped(f.label(each), LABEL_WIDTH - 0.1) for each in groups)
        axes.set_yticks(np.arange(len(groups)), ["\n".join(x[:LABEL_LINES]) for x in names])
        axes.set(xlim=(0, None), ylim=(len(groups) - 0.5, -0.5), xlabel=f"Rate {f.PER_YEARS}")
        axes.grid(axis="x")
        drawing.legend(figure, is_corrected)

    subject = "coded and the corrected rate" if is_corrected else "coded rate"
    caption = f"The {subject}{', in all and by arm' if arms else ''}, with 95% intervals."
    alternative = f"Interval plot of the {subject}. The table holds the same numbers."
    return {"incidence": drawing.Drawing(ROW * len(groups) + 1.0, draw, caption, alternative)}
