"""A chart review of a finished run: plans it, draws its sheets, and lets the answers lead."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from omop_pu.core.errors import InputError
from omop_pu.core.progress import Progress, silent
from omop_pu.results.models import ChartReview, PlanRow
from omop_pu.review.consensus import OF_CHARTS, opinions_of
from omop_pu.review.dated_answers import refuse_undated, remarks_on_onsets
from omop_pu.review.declared_test import NO_ERRORS, Declaration, declared_from, with_test_accuracy
from omop_pu.review.drawing import checked_wave, sample_of, verdicts_of, with_wave
from omop_pu.review.follow_up import write_follow_up_sheets
from omop_pu.review.importing import readings_in
from omop_pu.review.key import Wave, bands_of, store_key
from omop_pu.review.repeats import news_in
from omop_pu.review.reviewers import checked_team
from omop_pu.review.sheet_roles import refuse_own_rulings
from omop_pu.review.sheets import wave_sheets, whole_sheet, write_missing
from omop_pu.review.status import ReviewStatus, status_of
from omop_pu.review.store import Reading, Role, add_readings, all_readings, setting_aside
from omop_pu.review.verdicts import OF_VERDICTS, remark_on
from omop_pu.runs.answers_file import is_answers_file, rebuild_answers
from omop_pu.runs.finished import report_settings
from omop_pu.runs.reviewed import Review, open_review
from omop_pu.runs.run import Findings, Run, folder_of
from omop_pu.runs.store import Store
from omop_pu.runs.takeover import take_over_for_study, take_over_for_table
from omop_pu.runs.updating import locked_store, publish_results
from omop_pu.runs.upgrade import review_totals
from omop_pu.study.groups import is_sampled
from omop_pu.study.reference import stated_accuracy
from omop_pu.tables.reading import TableSource
from omop_pu.workflows.open_run import open_run

NO_SAMPLE = "{} has no review sample. Draw one with `omop-pu review sample`."


def plan_review(folder: Findings | str | Path) -> pd.DataFrame:
    """Tell what precision 50 to 1,000 charts would buy, beyond any that are drawn.

    Parameters
    ----------
    folder : Run, str or pathlib.Path
        A finished run, or its folder.

    Returns
    -------
    pandas.DataFrame
        For each number of further `charts`, the expected `margin` of the 95% interval, and the
        `relative_margin`, which is that over the prevalence.
    """
    with locked_store(folder_of(folder)) as store:
        review = open_review(store)
        sample = sample_of(review.home, review.key, review.analysis, review.roster)
        answers = verdicts_of(review.home, review.key, review.roster)
        rows = sample.plan(answers, review.analysis.records)
    return pd.DataFrame(map(dict, rows), columns=list(PlanRow.model_fields))


def sample_review(
    folder: Findings | str | Path,
    size: int = 300,
    seed: int = 0,
    *,
    strata: Sequence[str] = (),
    reviewers: int | Sequence[str] = 1,
    overlap: float | None = None,
    xlsx: bool = False,
    condition: str | None = None,
    redcap: bool = False,
) -> Path:
    """Draw a wave of charts to review, and write its blinded sheets.

    Each call adds a wave, and no chart is drawn twice. If a wave without answers has lost a sheet,
    the call that drew it writes that sheet again instead.

    Parameters
    ----------
    folder : Run, str or pathlib.Path
        A finished run, or its folder.
    size : int, default 300
        How many charts to draw.
    seed : int, default 0
        The same seed draws the same charts.
    strata : sequence of str, optional
        Draw a further wave from these alone, each written like ``"sex=female"``.
    reviewers : int or sequence of str, default 1
        How many reviewers share the charts, or their names. Each gets a sheet beside the wave's,
        named like ``wave1_ann.csv``.
    overlap : float, optional
        The share of the charts that two reviewers read. By default 0.2, if there are several.
    xlsx : bool, default False
        Write workbooks with a drop-down for the answer.
    condition : str, optional
        What the sheets tell reviewers to look for. By default, the study's condition.
    redcap : bool, default False
        Also write a REDCap data dictionary, and the file that imports the wave's records.

    Returns
    -------
    pathlib.Path
        The sheet of the whole wave, as CSV. Any other sheets lie beside it.
    """
    names = checked_team(reviewers)
    wave = checked_wave(size, seed, strata, names, overlap, xlsx, condition, redcap)
    return draw_sheets(folder_of(folder), wave)[0][0]


def draw_sheets(folder: Path, wave: Wave) -> tuple[list[Path], bool]:
    """The wave's sheets, and whether it is new."""
    with locked_store(folder) as store:
        review = open_review(store)
        answered = _answered_waves(review, all_readings(review.home))
        answered |= {1} if review_totals(folder, review.persons) else set()
        for number, earlier in enumerate(review.key.waves, 1):
            again = earlier == wave and number not in answered
            if again and write_missing(sheets := _sheets(review, number)):
                return list(sheets), False
        key, sample = with_wave(review.home, review.key, wave, review.analysis, review.roster)
        sheets = _sheets(replace(review, key=key), len(key.waves))
        if taken := [path for path in sheets if path.exists()]:
            raise InputError(f"{taken[0]} exists already. Move it away to draw this wave.")
        store_key(review.home, key, bands_of(sample, review.roster))
        return write_missing(sheets), True


def rewrite_sheets(folder: Path) -> list[Path]:
    """Write each drawn sheet that is missing, blank."""
    with locked_store(folder) as store:
        if not (review := open_review(store)).key.waves:
            raise InputError(NO_SAMPLE.format(folder))
        waves = (_sheets(review, number + 1) for number in range(len(review.key.waves)))
        return [path for sheets in waves for path in write_missing(sheets)]


def _sheets(review: Review, wave: int) -> dict[Path, pd.DataFrame]:
    every = whole_sheet(review.key, review.roster, review.analysis.fitted)
    return wave_sheets(review.home, review.key, wave, every)


def _answered_waves(review: Review, readings: Sequence[Reading]) -> set[int]:
    opinions, waves = opinions_of(readings), review.key.wave_of()
    return {waves[chart] for chart, person in review.charts.items() if person in opinions}


def review_status(folder: Findings | str | Path, margin: float | None = None) -> ReviewStatus:
    """Tell how far a review has come, how precise it is, and what to read next.

    Parameters
    ----------
    folder : Run, str or pathlib.Path
        A finished run, or its folder.
    margin : float, optional
        Half the width of the 95% interval at which to stop, such as 0.02 for two percentage
        points. The folder remembers it.

    Returns
    -------
    ReviewStatus
        With every stored answer, whether or not the report has it yet.
    """
    folder = folder_of(folder)
    if margin is not None:
        change_settings(folder, margin=checked_margin(margin))
    with locked_store(folder) as store:
        review = open_review(store)
        return status_with(review, review.current(), store.results.review)


def status_with(
    review: Review, current: ChartReview | None, reported: ChartReview | None
) -> ReviewStatus:
    """Give the status of a review whose answers have been fitted."""
    readings = all_readings(review.home)
    queue = review.queue(readings, review.reaches_margin(current))
    return status_of(queue, readings, review.verdicts, current, reported)


def checked_margin(margin: float) -> float:
    if not 0 < margin < 0.5:
        raise InputError("Give the margin as a share below 0.5: 0.02 is two percentage points.")
    return margin


def change_settings(folder: Path, **settings: object) -> None:
    """Change what the key of a run's review remembers."""
    with locked_store(folder) as store:
        _with_settings(open_review(store), **settings)


def estimate_review(
    folder: Findings | str | Path,
    sheet: TableSource | Sequence[TableSource] = (),
    min_cell_count: int | None = None,
    *,
    replace_all: bool = False,
    reader_sensitivity: float | None = None,
    reader_specificity: float | None = None,
    as_test: bool = False,
    test_sensitivity: float | None = None,
    test_specificity: float | None = None,
    adjudicate_own: bool = False,
    progress: Progress = silent,
) -> Run:
    """Add the answers of a review to a run's results, probabilities and report.

    Answers add up, from sheets and from the reviewers' page, and a reviewer's later answer corrects
    the earlier. It also writes the sheets of any second readings and disagreements that are due.

    A machine's verdicts, and a file with persons who were not drawn, count as a signal. That moves
    the estimate only as far as people's charts or a test bear it out.

    Parameters
    ----------
    folder : Run, str or pathlib.Path
        A finished run, or its folder.
    sheet : str, pathlib.Path, pandas.DataFrame or a list of them, optional
        Filled sheets, or verdicts by `person_id`. Another run's folder gives its whole review, if
        that is of the same condition and period.
    min_cell_count : int, optional
        Smaller counts are hidden in the shared files. By default, the folder's setting.
    replace_all : bool, default False
        Count these sheets alone, and set every earlier answer aside.
    reader_sensitivity, reader_specificity : float, optional
        The accuracy of one reading, if it is known. The folder remembers it.
    as_test : bool, default False
        Declare the files of verdicts by `person_id` a test of known accuracy, such as a registry.
        Without a file, declare the stored verdicts so. A machine's are refused.
    test_sensitivity, test_specificity : float, optional
        The accuracy of that test. The folder remembers each, and it is 1 until it is stated.
    adjudicate_own : bool, default False
        Let reviewers adjudicate charts that they have read. The folder remembers it.
    progress : callable, optional
        Called with each remark on the answers, such as where the charts that are due are listed.

    Returns
    -------
    Run
        The new results and persons, with nothing hidden. A `Run` that you hold stays as it was.
    """
    given = [sheet] if isinstance(sheet, str | Path | pd.DataFrame) else list(sheet)
    accuracy = stated_accuracy(reader_sensitivity, reader_specificity)

    def remark(text: str) -> None:
        progress(text, 1, 1)

    with locked_store(folder := folder_of(folder)) as store:
        manifest = report_settings(folder, min_cell_count)
        if any(is_answers_file(folder, each) for each in given):
            if lacking := rebuild_answers(folder):
                remark(f"Answers that the table lacks, and that stay lost: {lacking:,}.")
            given = [each for each in given if not is_answers_file(folder, each)]
        test = Declaration(as_test, test_sensitivity, test_specificity)
        _add_answers(store, given, replace_all, test, adjudicate_own, remark)
        review = open_review(store)
        if accuracy:
            review = _with_settings(review, accuracy=accuracy)
        if adjudicate_own:
            rules = review.key.rules.model_copy(update={"adjudicate_own": True})
            review = _with_settings(review, rules=rules)
        if review.verdicts.test is not None:
            sensitivity, specificity = review.key.test_accuracy or NO_ERRORS
            remark(
                f"The declared test is taken to have a sensitivity of {sensitivity:g} and a "
                f"specificity of {specificity:g}."
            )
        results = publish_results(store, review, manifest)
        every = whole_sheet(review.key, review.roster, review.analysis.fitted)
        queue = review.queue(all_readings(review.home), review.reaches_margin(results.review))
        for text in write_follow_up_sheets(review.home, queue, every):
            remark(text)
    return open_run(folder)


def remark_on_sample(review: Review, new: Sequence[Reading]) -> str | None:
    """Say how the sample of a large CDM can take in the persons of new answers whom it lacks."""
    if not is_sampled(review.persons):
        return None
    outside = opinions_of(new, [*OF_CHARTS, *OF_VERDICTS]).keys() - set(review.roster.names)
    if not outside:
        return None
    return (
        f"Persons with an answer who are not in this run's sample of the CDM: {len(outside):,}. "
        "Their answers are stored. To use them, run the study into this folder again. Its sample "
        "then takes in those who belong to the population, up to a number that grows with the "
        "study's `sample_size`. `review status` counts the verdicts that stay unused."
    )


def _with_settings(review: Review, **settings: object) -> Review:
    key = review.key.model_copy(update=settings)
    store_key(review.home, key)
    return replace(review, key=key)


def _add_answers(
    store: Store,
    given: Sequence[TableSource],
    replace_all: bool,
    test: Declaration,
    adjudicate_own: bool,
    remark: Callable[[str], None],
) -> None:
    """Store the given answers, unless no estimate could be made with them."""
    review = open_review(store)
    before = opinions_of(all_readings(review.home))
    sheets = []
    taken_over: set[int] = set()
    for each in given:
        if not isinstance(each, pd.DataFrame) and Path(each).is_dir():
            taken_over |= {reading.at for reading in _take_over(store, review, Path(each))}
            review = open_review(store)
        else:
            sheets.append(each)
    stored = all_readings(review.home)
    new = []
    if replace_all:
        new.append(setting_aside(each for each in stored if each.at not in taken_over))
        stored = [each for each in stored if each.at in taken_over]
    files = readings_in(sheets, review.key, review.roster, opinions_of(stored), test.as_test)
    declared = declared_from(stored) if test.as_test and not sheets else []
    news = news_in([*files, declared], stored)
    at = max((each.at for each in stored), default=0) + 1
    every = [*stored, *(each.model_copy(update={"at": at}) for each in news.readings)]
    _refuse_unusable(store.folder, review, every, replace_all)
    refuse_undated(every, review.roster)
    if not (adjudicate_own or review.key.rules.adjudicate_own):
        refuse_own_rulings(news.readings, every)
    persons = [each.person for each in news.readings]
    key = with_test_accuracy(review.key, test, every)
    store_key(review.home, key.with_traits(review.roster, persons))
    add_readings(review.home, new + news.readings)

    for file in files:
        if text := remark_on(file, every, review.key):
            remark(text)
    for text in remarks_on_onsets(news.readings, review.roster):
        remark(text)
    if text := remark_on_sample(review, news.readings):
        remark(text)
    if news.outdated:
        remark(
            f"Answers that repeat an earlier sheet, and were corrected since: {news.outdated:,}. "
            "The corrections stand. To change an answer back, write a note in its row."
        )
    now = opinions_of(every)
    both = now.keys() & before.keys()
    if changed := sum({before[each].verdict, now[each].verdict} == {True, False} for each in both):
        remark(f"Answers that replace the opposite one: {changed:,}. Both stay on record.")


def _take_over(store: Store, review: Review, other: Path) -> list[Reading]:
    if study := review.analysis.fitted.study:
        return take_over_for_study(review.home, study, review.roster, other)
    return take_over_for_table(store, other)


def _refuse_unusable(
    folder: Path, review: Review, every: Sequence[Reading], replace_all: bool
) -> None:
    answered = _answered_waves(review, every)
    has_verdicts = review.verdicts.of_model or opinions_of(every, [*OF_VERDICTS, Role.LISTED])
    if not (answered or has_verdicts):
        raise InputError(
            "No chart has an answer yet. Give a filled sheet, or answer on the reviewers' page."
            if review.key.waves
            else NO_SAMPLE.format(folder)
        )
    if 1 not in answered and not replace_all and review_totals(folder, review.persons):
        raise InputError(
            "An earlier omop-pu kept only the totals of the first sheet. Give that filled sheet "
            "together with this one, so that both count."
        )
    if answered and all(review.key.waves[number - 1].strata for number in answered):
        raise InputError(
            "These charts are of named strata alone, and cannot stand for everybody. Give the "
            "first wave's filled sheet with them."
        )
