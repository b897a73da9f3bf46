"""Decides whether a note says that the patient has or had a condition."""

import re
from collections.abc import Collection, Iterator
from enum import Enum, auto

from omop_pu.cdm.notes import layout
from omop_pu.cdm.notes.answers import answer_to, with_choices_made
from omop_pu.cdm.notes.columns import with_columns_answered
from omop_pu.cdm.notes.scope import is_anothers, is_set_aside, without_asides
from omop_pu.cdm.notes.terms import term_finder
from omop_pu.cdm.notes.tokens import CueFinder, Token, split, token_at
from omop_pu.study.cues import Cues, cues_for

REACH = 150
"""The tokens of a statement, on either side of a mention, that are searched for cues."""


class Section(Enum):
    """What a heading makes of the mentions under it. Only the patient's count."""

    PATIENTS = auto()
    OTHER_LINE = auto()
    """A heading such as "Family history:" governs the rest of its line, if there is one."""
    OTHER_LIST = auto()
    """Alone on its line, it governs the list below, up to a blank line."""
    LEAFLET = auto()


class MentionReader:
    """Reads the mentions of some terms in plain text."""

    def __init__(self, terms: Collection[str], own_cues: Cues | None = None) -> None:
        cues = cues_for(terms, own_cues or {})
        self.terms = term_finder(terms)
        names = [name for name in cues.pop("longer_names") if not self.terms.fullmatch(name)]
        self.terms_or_names = term_finder([*terms, *names])
        self.cue_finder = CueFinder(cues)

    def affirms(self, text: str) -> bool:
        return any(self.verdicts(text))

    def verdicts(self, text: str) -> Iterator[bool]:
        """Say of each mention in turn whether it counts."""
        text = with_columns_answered(text)
        found = self.terms_or_names.finditer(text)
        mentions = [each.span() for each in found if self.terms.fullmatch(each[0])]
        if not mentions:
            return
        tokens = layout.unwrapped(split(text, mentions), text)
        tokens = with_choices_made(self.cue_finder.marked(tokens))
        section = Section.PATIENTS
        for statement in layout.statements(tokens, text):
            section = _section_of(tokens, statement, section, text)
            for place in statement:
                if tokens[place].is_a("mention"):
                    yield section is Section.PATIENTS and _counts(tokens, statement, place)
            section = _section_after(tokens, statement, section)


def _counts(tokens: list[Token], statement: range, place: int) -> bool:
    before = without_asides(tokens[max(statement.start, place - REACH) : place])
    after = tokens[place + 1 : min(statement.stop, place + REACH)]
    if is_anothers(before):
        return False
    if tokens[statement[-1]].text == "?":
        return bool(answer_to(tokens, statement[-1] - 1, opens_a_list=False))
    opens_a_list = not any(each.is_preposition or each.is_a("linking_verbs") for each in before)
    answer = _answer_in_front(tokens, statement)
    if answer is None:
        answer = answer_to(tokens, place, opens_a_list)
    if answer is False:
        return False
    # In "Gout: no PTSD: yes" the answer outweighs the cue, which is another label's.
    is_label = any(each.text == ":" or each.is_break for each in after[:3])
    return bool(answer and is_label) or not is_set_aside(before, after)


def _answer_in_front(tokens: list[Token], statement: range) -> bool | None:
    """Read the answer of a form that puts it in the first column, as "Yes | PTSD"."""
    line_start = token_at(tokens, statement.start - 3)
    answer = token_at(tokens, statement.start - 2)
    gap = token_at(tokens, statement.start - 1)
    if gap.is_a("gap") and line_start.is_a("line_break"):
        if answer.is_a("yes", "ticked"):
            return True
        if answer.is_a("no", "unticked"):
            return False
    return None


def _words(tokens: list[Token], statement: range) -> list[Token]:
    """Give a statement's first tokens, without a list's bullet and without breaks."""
    first = tokens[statement.start : min(statement.stop, statement.start + REACH)]
    while first and not first[0].is_a("word", "mention"):
        del first[0]
    return [token for token in first if not token.is_break]


def _section_of(tokens: list[Token], statement: range, section: Section, text: str) -> Section:
    """Give the section in which a statement lies, which it may open itself."""
    words = _words(tokens, statement)
    if not words:
        return section
    is_alone = all(each.is_a("punctuation") for each in words[1:])
    is_heading = is_alone or words[1].text == ":" or words[0].text.endswith(":")
    if is_heading and words[0].is_a("leaflet_headings"):
        return Section.LEAFLET if is_alone else Section.OTHER_LINE
    if is_heading and words[0].is_a("family_history"):
        return Section.OTHER_LIST if is_alone else Section.OTHER_LINE
    if is_heading and words[0].is_a("headings"):
        # A table of relatives or of negatives has a column of such a name.
        is_named_so = words[0].text in ("problem", "diagnosis") and len(words) == 1
        is_column = section is Section.OTHER_LIST and is_named_so
        return section if is_column else Section.PATIENTS
    names_a_section = len(words) == 2 and words[0].is_a("word") and words[1].is_a("headings")
    if names_a_section and not words[0].is_a("other_persons", "negation"):
        return Section.PATIENTS
    subject = words[1] if words[0].text == "the" and words[1:] else words[0]
    if subject.text in ("patient", "pt", "veteran") and "'" not in [x.text for x in words[:3]]:
        return Section.PATIENTS
    if section is not Section.LEAFLET and _is_title(words, text):
        return Section.PATIENTS
    return section


_TITLE = re.compile(r"[A-Z][A-Z /&]{5,40}:")


def _is_title(words: list[Token], text: str) -> bool:
    """Tell whether a statement opens with a heading in capitals that names no relative."""
    is_relative = any(each.is_a("other_persons") for each in words[:3])
    return bool(_TITLE.match(text, words[0].start)) and not is_relative


def _section_after(tokens: list[Token], statement: range, section: Section) -> Section:
    """Give the section that holds once a statement has ended."""
    last = tokens[statement[-1]]
    words = _words(tokens, statement)
    if section is Section.LEAFLET or not last.is_a("line_break"):
        return section
    if words and words[-1].text == ":":
        is_other = is_anothers(words) or is_set_aside(words, [])
        return Section.OTHER_LIST if is_other else Section.PATIENTS
    if len(words) == 1 and words[0].is_a("family_history"):
        return section
    is_blank_line = last.text.count("\n") > 1
    return section if section is Section.OTHER_LIST and not is_blank_line else Section.PATIENTS
