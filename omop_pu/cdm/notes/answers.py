"""Reads what follows a mention as its answer: a check box, a yes or no, or a verdict."""

from omop_pu.cdm.notes.tokens import Token, token_at

REACH = 30
"""The tokens on either side of a mention among which its answer is sought."""
LONGEST_LABEL = 4
BOXES = ("ticked", "unticked")

_SEPARATORS = frozenset(":=?-,.()/*_")
_PLURAL_VERBS = frozenset({"are", "were", "have"})


def with_choices_made(tokens: list[Token]) -> list[Token]:
    """Turn the boxes of a choice, such as "[ ] Yes [x] No", into one box that is ticked for yes."""
    kept = []
    place = 0
    while place < len(tokens):
        options = _options_at(tokens, place)
        if len(options) < 2:
            kept.append(tokens[place])
            place += 1
            continue
        is_yes = any(box.is_a("ticked") and label.is_a("yes") for box, label in options)
        kinds = frozenset({"ticked" if is_yes else "unticked"})
        kept.append(tokens[place]._replace(text="[]", kinds=kinds))
        last = max(each.start for each in options[-1])
        while place < len(tokens) and tokens[place].start <= last:
            place += 1
    return kept


def _options_at(tokens: list[Token], place: int) -> list[tuple[Token, Token]]:
    """Give the box and the label of each option of the choice that starts here."""
    if not tokens[place].is_a(*BOXES, "yes", "no"):
        return []
    run = [each for each in tokens[place : place + REACH] if not each.is_break]
    boxes = run[0::2] if run[0].is_a(*BOXES) else run[1::2]
    labels = run[1::2] if run[0].is_a(*BOXES) else run[0::2]
    options: list[tuple[Token, Token]] = []
    for box, label in zip(boxes, labels, strict=False):
        is_repeat = any(label.text == earlier.text for _, earlier in options)
        if is_repeat or not (box.is_a(*BOXES) and label.is_a("yes", "no")):
            break
        options.append((box, label))
    return options


def answer_to(tokens: list[Token], place: int, opens_a_list: bool) -> bool | None:
    """Give the answer that follows the mention at this place, or None if nothing answers it.

    `opens_a_list` allows for "PTSD and mania were ruled out".
    """
    following = _following(tokens, place, opens_a_list)
    is_denied = False
    is_questionnaire = False
    is_adjacent = True
    for number, token in enumerate(following):
        previous = token_at(following, number - 1)
        if token.is_a(*BOXES):
            return _box_answer(following, number)
        if is_adjacent and token.is_a("doubt_after"):
            return False
        if is_adjacent and token.is_a("questionnaires"):
            is_questionnaire = True
        elif token.is_a("no", "yes", "found") and _is_whole_answer(following, number):
            if token.is_a("no") or is_denied:
                return False
            if token.is_a("yes"):
                return True
            break
        elif token.is_a("negation_of_verb"):
            is_denied = True
        elif token.is_a("other_persons") and not is_denied:
            return False if _is_whole_answer(following, number) and previous.text != "," else None
        elif token.text in ("in", "on") and not is_questionnaire:
            return False if _names_another(following[number + 1 :]) else None
        elif token.is_break or token.text in _SEPARATORS:
            is_adjacent = is_adjacent and token.text == "-" and token.start == tokens[place].end
        elif not (is_questionnaire or token.is_a("fillers", "linking_verbs", "mention", "patient")):
            break
    return False if is_questionnaire else None


def _following(tokens: list[Token], place: int, opens_a_list: bool) -> list[Token]:
    """Give the tokens after a mention, up to the end of its sentence, less any aside."""
    following: list[Token] = []
    for token in tokens[place + 1 : place + REACH]:
        previous = token_at(following, len(following) - 1)
        is_blank_line = token.text.count("\n") > 1 and previous.text not in ("?", ":")
        if is_blank_line or token.text == ";":
            break
        if token.text == "." and previous.text == ".":
            continue
        following.append(token)
    texts = [each.text for each in following]
    for number, token in enumerate(following):
        # A row of dots leads to an answer, and a single one ends the sentence.
        is_leader = token_at(following, number + 1).start > token.end + 2
        if token.text == "." and not is_leader:
            following = following[:number]
            break
    if texts[:1] in (["and"], ["/"]) and token_at(following, 2).is_a("questionnaires"):
        return following[2:]
    if opens_a_list and texts[:1] in (["and"], ["or"], [","], ["/"]):
        following = _from_plural_verb(following)
    return _without_aside(following)


def _from_plural_verb(following: list[Token]) -> list[Token]:
    """Skip the other subjects of a plural verb."""
    for number, token in enumerate(following):
        if token.text in _PLURAL_VERBS:
            subjects = [each.text for each in following[:number]]
            return following[number:] if {"and", "or"} & set(subjects) else following
        if token.is_break or token.is_preposition or token.is_a("clause_ends", "linking_verbs"):
            break
    return following


def _without_aside(following: list[Token]) -> list[Token]:
    """Drop the first brackets, as of "PTSD (F43.1): no", unless they hold the answer."""
    texts = [each.text for each in following]
    if "(" not in texts or ")" not in texts[texts.index("(") :]:
        return following
    start = texts.index("(")
    end = texts.index(")", start)
    if following[start + 1].is_a("no", "yes", "other_persons", "negation_of_verb"):
        return following
    return following[:start] + following[end + 1 :]


def _box_answer(following: list[Token], number: int) -> bool | None:
    """Read a box as the mention's own only where boxes follow their labels on this line."""
    before = following[:number]
    line = following[number:]
    ends = [place for place, token in enumerate(line) if token.is_a("line_break")]
    line = line[: ends[0]] if ends else line
    box = line[0]
    if token_at(line, 1).is_a("no", "yes") and _is_whole_answer(line, 1):
        return box.is_a("ticked") and line[1].is_a("yes")
    is_asked = any(each.text in (":", "?") for each in before)
    is_on_next_line = any(each.is_a("line_break") for each in before)
    if is_on_next_line:
        return box.is_a("ticked") if len(line) == 1 or box.text == "[]" else None
    if is_asked and not line[-1].is_a(*BOXES):
        # The boxes are the mention's grades, as in "PTSD: [ ] mild [x] severe".
        return any(each.is_a("ticked") for each in line)
    return box.is_a("ticked") if line[-1].is_a(*BOXES) else None


def _is_whole_answer(following: list[Token], number: int) -> bool:
    """Tell the answer of "PTSD: no" from the start of "PTSD: no nightmares"."""
    previous = token_at(following, number - 1)
    rest = following[number + 1 :]
    if previous.is_a("linking_verbs", "negation_of_verb"):
        return token_at(rest, 0).text != "to" and not token_at(rest, 0).is_a("states")
    while rest and rest[0].is_a("fillers", "findings") and not rest[0].is_a("linking_verbs"):
        rest = rest[1:]
    after = token_at(rest, 0)
    if after.is_break or after.text in (",", ")", ".", "and"):
        return True
    if after.text in ("(", "-", "/"):
        return after.start > following[number].end or following[number].text == "0"
    is_next_label = any(each.text == ":" for each in rest[1 : LONGEST_LABEL + 1])
    if is_next_label and previous.text == ":":
        return True
    is_on_its_line = not any(each.is_a("line_break") for each in following[:number])
    is_circumstance = after.is_preposition and after.text not in ("of", "to", "for")
    return is_on_its_line and (is_circumstance or after.is_a("clause_ends"))


def _names_another(words: list[Token]) -> bool:
    """Tell whether the words after "in" are such as "her older brother"."""
    for number, token in enumerate(words[: LONGEST_LABEL + 1]):
        if token.is_a("other_persons", "family_history") or token.text == "family":
            return token_at(words, number + 1).text != "'"
        if token.is_preposition or token.is_break or token.text in (",", "and"):
            break
    return False
