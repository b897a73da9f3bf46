"""The steps that reading by a server, and by the site itself, have in common."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from omop_pu.cdm.notes.terms import term_finder
from omop_pu.core.errors import InputError
from omop_pu.review.key import Reader
from omop_pu.review.model.chart_text import ChartText, chart_text, without_ids
from omop_pu.review.model.prompt import prompt_for
from omop_pu.review.model.store import Said
from omop_pu.review.model.summary import ModelStatus, model_status
from omop_pu.review.profiles import Profile
from omop_pu.review.sheets import UNNAMED, question
from omop_pu.review.store import all_readings
from omop_pu.runs.finished import report_settings
from omop_pu.runs.manifest import CELLS
from omop_pu.runs.reviewed import Review, open_review
from omop_pu.runs.store import Store
from omop_pu.runs.updating import publish_results
from omop_pu.study.model import LONGEST_TEXT
from omop_pu.tables.identifying_columns import identifying_columns
from omop_pu.tables.table import quoted
from omop_pu.workflows.read_profiles import Source, profiles_of

DEFAULT_BUDGET = 6_000
LONGEST_NAME = 200


class Chart(NamedTuple):
    profile: Profile
    shown: ChartText


def checked_model(model: str) -> str:
    name = model.strip()
    if not (name and name.isprintable() and len(name) <= LONGEST_NAME):
        raise InputError("Give the model's name as --model, as its server knows it.")
    return name


def earlier_reader(review: Review) -> Reader | None:
    """Give the model whose verdicts are stored. One that has read no chart may be replaced."""
    phase = review.key.first_phase
    has_read = any(each.said != Said.UNREAD for each in review.verdicts.of_model.values())
    return phase.reader if phase and (has_read or phase.waves) else None


def new_reader(review: Review, condition: str | None, definition: str | None) -> Reader:
    """Word the question for a model that is not named yet."""
    for text in (condition, definition):
        if text and (len(text) > LONGEST_TEXT or text.encode(errors="ignore").decode() != text):
            raise InputError(
                f"Give the condition and its definition as plain text, of {LONGEST_TEXT:,} "
                "characters at most."
            )
    condition = condition or review.key.condition
    fitted = review.analysis.fitted
    is_named = question(condition, fitted)[0] != UNNAMED
    prompt = prompt_for(fitted, condition, definition) if is_named else ""
    return Reader(prompt=prompt, condition=condition)


def refuse_another(reader: Reader, review: Review, fresh: bool) -> None:
    """Refuse to mix two readers' verdicts, or to replace those by which charts were drawn."""
    earlier = earlier_reader(review)
    if earlier is None or (reader == earlier and not fresh):
        return
    assert review.key.first_phase is not None
    theirs = quoted(earlier.model or "")
    if review.key.first_phase.waves:
        raise InputError(
            f"People's charts were drawn by the verdicts of {theirs}, so those must stay. Go on "
            "with the same model and options, or give another model's verdicts to `review "
            "estimate` as a signal."
        )
    if not fresh:
        settings = {
            "model": "the model",
            "prompt": "the question",
            "budget": "the budget, or whether a server reads",
            "quotes": "whether there are quotations",
        }
        changed = [
            x for key, x in settings.items() if getattr(reader, key) != getattr(earlier, key)
        ]
        raise InputError(
            f"This review has the verdicts of {theirs}. What you have changed: "
            f"{'; '.join(changed) or 'the condition'}. Go on as before, or give `review read "
            "--fresh` to set those verdicts aside."
        )


def first_for_the_model(review: Review, size: int | None) -> list[str]:
    """Give so many of the persons in the run who are drawn for the model, or all."""
    drawn = review.key.for_the_model
    is_present = review.roster.names.get_indexer(drawn) >= 0
    return [person for person, present in zip(drawn, is_present, strict=True) if present][:size]


def charts_of(
    store: Store, review: Review, persons: Sequence[str], source: Source, budget: float
) -> Iterator[Chart]:
    """Read these persons' profiles, and write each as a model is shown it."""
    terms = _terms(review)
    roster = review.roster
    ids = dict(zip(persons, roster.shown[roster.names.get_indexer(persons)], strict=True))
    columns = identifying_columns(store.path(CELLS)) if store.has(CELLS) else []
    is_empty = bool(persons)
    for profile in profiles_of(store, roster, persons, *source):
        is_empty = False
        own = [ids[profile.person], profile.source_value or ""]
        shown = without_ids(profile, own, columns)
        yield Chart(shown, chart_text(shown, terms, budget))
    if is_empty:
        raise InputError("The profiles are read from the run's CDM. Give it as --db.")


def _terms(review: Review) -> re.Pattern[str]:
    """Find the words that bear on the condition. A table has only the condition's name."""
    fitted = review.analysis.fitted
    if fitted.study:
        return term_finder(fitted.study.marked_terms)
    condition, _ = question(review.key.condition, fitted)
    return term_finder([condition.replace("_", " ")])


def published_status(store: Store) -> ModelStatus:
    """Put the stored verdicts into the results and the report, and sum them up."""
    review = open_review(store)
    publish_results(store, review, report_settings(store.folder, None))
    queue = review.queue(all_readings(review.home), stopped=False)
    status = model_status(queue, review.verdicts.of_model, review.verdicts.for_model)
    assert status is not None
    return status
