"""A run in a few lines, for a notebook."""

from omop_pu.report.html.page import environment
from omop_pu.report.text import advice, plain_words, wording
from omop_pu.results.models import SharedResults


def summary_text(results: SharedResults) -> str:
    verdict = wording.VERDICTS[results.verdict][0].lower()
    return f"{results.name}. Verdict: {verdict}. {advice.publishable(results)}"


def summary_html(results: SharedResults) -> str:
    return (
        environment()
        .get_template("summary.html")
        .render(
            answer=summary_text(results),
            coded=wording.interval(results.prevalence.coded),
            reasons=plain_words.reasons(results),
            next_step=advice.next_step(results),
        )
    )
