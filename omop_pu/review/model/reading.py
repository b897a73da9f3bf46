"""Has a server read many charts, several at once, and stores each verdict as it comes."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from pathlib import Path

from omop_pu.core.errors import SystemFailure
from omop_pu.review.model.chart_text import ChartText
from omop_pu.review.model.prompt import messages_for
from omop_pu.review.model.replies import checked_verdict
from omop_pu.review.model.server import Server
from omop_pu.review.model.store import ModelVerdict, Said, add_verdicts

MOST_FAILURES_IN_A_ROW = 20
"""So many are the server's fault and not the charts', which therefore stay to be read."""


def read_all(
    home: Path,
    server: Server,
    prompt: str,
    charts: Iterable[tuple[str, ChartText]],
    failed_before: Collection[str],
    requests: int,
    told: Callable[[ModelVerdict], None],
) -> None:
    """Read each person's chart. Those who `failed_before` may well fail again, and stop nothing."""

    def read(person: str, chart: ChartText) -> ModelVerdict:
        outcome = server.ask(messages_for(prompt, chart.text))
        verdict = ModelVerdict(person, Said.UNREAD, remark=outcome.why_not)
        if reply := outcome.reply:
            verdict = checked_verdict(person, Said(reply.case), reply.evidence or "", chart.text)
        return verdict._replace(left_out=chart.left_out, tokens=outcome.tokens)

    failures: list[ModelVerdict] = []
    for verdict in _as_they_come(read, iter(charts), requests):
        told(verdict)
        if verdict.said != Said.UNREAD:
            add_verdicts(home, [*failures, verdict])
            failures = []
        elif verdict.person not in failed_before:
            failures.append(verdict)
        if len(failures) >= MOST_FAILURES_IN_A_ROW:
            raise _all_failed(failures)
    add_verdicts(home, failures)


def _as_they_come(
    read: Callable[[str, ChartText], ModelVerdict],
    charts: Iterator[tuple[str, ChartText]],
    requests: int,
) -> Iterator[ModelVerdict]:
    """Keep so many requests under way, and no more, so that stopping sends no further chart."""
    threads = ThreadPoolExecutor(requests)
    running: set[Future[ModelVerdict]] = set()
    try:
        while True:
            running |= {threads.submit(read, *x) for x in islice(charts, requests - len(running))}
            if not running:
                return
            done, running = wait(running, return_when=FIRST_COMPLETED)
            # An error comes last, so that the verdicts beside it are stored.
            for future in sorted(done, key=lambda each: each.exception() is not None):
                yield future.result()
    finally:
        threads.shutdown(wait=False)


def _all_failed(failures: Collection[ModelVerdict]) -> SystemFailure:
    [(commonest, _)] = Counter(each.remark for each in failures).most_common(1)
    return SystemFailure(
        f"{len(failures)} charts in a row got no verdict, mostly because {commonest}. Look at the "
        "server's log. A smaller --budget or --requests, or a longer --timeout, may help."
    )
