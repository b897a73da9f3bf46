"""Decides whether a cue that stands before a mention reaches it.

The method is ConText (Harkema and colleagues, 2009), which extends NegEx (Chapman and colleagues,
2001): a cue governs what follows it until its clause ends. In each function, `before` holds the
statement's tokens up to the mention and `after` those that follow it.
"""

from omop_pu.cdm.notes.tokens import Token, token_at

_CONJUNCTIONS = (",", "and", "-")
_POSSESSIVES = ("his", "her", "their", "my", "your")
NEAR = 3
"""The words that may stand between a possessive or a role and its noun."""


def without_asides(before: list[Token]) -> list[Token]:
    """Leave out closed brackets, since a cue inside them stays there."""
    kept: list[Token] = []
    openings = []
    for token in before:
        if token.text == "(":
            openings.append(len(kept))
        kept.append(token)
        if token.text == ")" and openings:
            del kept[openings.pop() :]
    return kept


def is_set_aside(before: list[Token], after: list[Token]) -> bool:
    """Tell whether the mention is negated, uncertain, hypothetical or said of people in general."""
    if token_at(before, len(before) - 1).text == "?" or _texts(before[-2:]) == ["non", "-"]:
        return True
    if _is_general(before):
        return True
    if _is_owned(before) or _opens_a_clause(before, after):
        return False
    clause = _last_clause(before)
    is_in_list = any(token.is_a("list_headings") for token in before[:NEAR])
    for place, cue in enumerate(clause):
        between = clause[place + 1 :]
        is_one_items = is_in_list and token_at(clause, place - 1).text in (",", "with")
        if _reaches(cue, between, after) and (not is_one_items or _is_one_item(between, after)):
            return True
    return False


def _is_general(before: list[Token]) -> bool:
    """Tell whether the statement's subject is people at large."""
    for place in reversed(range(len(before))):
        if before[place].is_a("general"):
            return True
        if before[place].is_a("patient") or _starts_anew(before, place):
            break
    return False


def _is_owned(before: list[Token]) -> bool:
    """Tell whether it is "his PTSD", which takes the condition for granted."""
    for token in reversed(before[-2:]):
        if token.text in _POSSESSIVES or token.text == "s":
            return True
        if not token.is_a("word") or token.is_preposition or len(token.kinds) > 1:
            break
    return False


def _opens_a_clause(before: list[Token], after: list[Token]) -> bool:
    """Tell whether it is the subject of a new clause, as in "No fever, PTSD is stable"."""
    words = [each for each in after[:NEAR] if each.text not in ("-", ":", "disorder")]
    return _texts(before[-1:]) in ([","], ["and"]) and token_at(words, 0).is_a("states")


def _last_clause(before: list[Token]) -> list[Token]:
    for place in reversed(range(len(before))):
        if before[place].is_a("clause_ends", "ticked") or _starts_anew(before, place):
            return before[place:]
    return before


def _starts_anew(tokens: list[Token], place: int) -> bool:
    """Tell whether a verb or a subject follows a conjunction here, as in ", and has"."""
    token = tokens[place]
    if token_at(tokens, place - 1).text not in _CONJUNCTIONS:
        return False
    # In "denies pain, history of mania, or PTSD" the list goes on.
    is_noun = token.is_a("findings") and not token.is_a("linking_verbs")
    if is_noun and "or" in _texts(tokens[place:]):
        return False
    return token.is_a("clause_starts", "patient")


def _reaches(cue: Token, between: list[Token], after: list[Token]) -> bool:
    if cue.is_a("hypothetical"):
        names_its_object = cue.text.endswith((" for", " of"))
        return not names_its_object or _is_the_object(cue, between)
    if cue.is_a("uncertainty"):
        is_pair = _texts(between[1:]) == ["and"]
        return (is_pair or _is_one_item(between, after)) and _bears_on(cue, between)
    if cue.is_a("negation_of_one"):
        return _is_one_item(between, after) and _bears_on(cue, between)
    if cue.is_a("negation_of_verb"):
        return _denies_a_finding(between) and _bears_on(cue, between)
    return cue.is_a("negation", "unticked") and _bears_on(cue, between)


def _is_one_item(between: list[Token], after: list[Token]) -> bool:
    """Tell whether the mention is the cue's first item, or in a list that the cue opens."""
    texts = _texts(between)
    if texts[:1] == [":"] or {"or", "nor"} & {*texts, *_texts(after)}:
        return ":" not in texts[1:]
    return not {",", "and", ":", "with"} & set(texts[1:]) or _texts(between[-1:]) == ["with"]


def _denies_a_finding(between: list[Token]) -> bool:
    """Tell "does not have" and "is not tired or" from "is not sleeping"."""
    words = [each for each in between if not each.is_a("fillers") and each.text != "to"]
    words = [each for each in words if each.text not in ("be", "been")]
    if not words or words[0].is_a("findings"):
        return True
    return len(words) <= NEAR and words[-1].text == "or"


def _bears_on(cue: Token, between: list[Token]) -> bool:
    """Tell whether a cue bears on the mention. In "No, he has it" the cue is an answer."""
    is_answer = _texts(between[:1]) in ([","], ["and"])
    return not (is_answer or _has_new_label(between)) and _is_the_object(cue, between)


def _is_the_object(cue: Token, between: list[Token]) -> bool:
    """Tell "no sign of PTSD" from "no change in PTSD", where it hangs on another word."""
    texts = _texts(between)
    separators = [place for place, text in enumerate(texts) if text in (",", "or", "and")]
    item = [cue, *between][separators[-1] + 2 :] if separators else [cue, *between]
    prepositions = [place for place, token in enumerate(item) if token.is_preposition]
    if not prepositions:
        return True
    last = prepositions[-1]
    if item[last].text == "of":
        return last == 1 or any(token.is_a("findings") for token in item[:last])
    neighbours = (token_at(item, last - 1), token_at(item, last + 1))
    return neighbours[0] is cue or any(token.is_a("findings") for token in neighbours)


def _has_new_label(between: list[Token]) -> bool:
    """Tell whether a colon opens another field. That of "denies the following:" does not."""
    texts = _texts(between)
    if ":" not in texts:
        return False
    label = between[: texts.index(":")]
    leads_in = ("following", "these", "of", "for", "including")
    return not all(each.is_a("findings", "fillers") or each.text in leads_in for each in label)


def is_anothers(before: list[Token]) -> bool:
    """Tell whether the last person named before the mention is not the patient."""
    for place in reversed(range(len(before))):
        token = before[place]
        # "A veteran" may be the father, while "a personal history" is the patient's.
        is_indefinite = any(x.text in ("a", "an", "is a") for x in _noun_phrase(before[:place]))
        is_patient = token.is_a("patient") and (token.is_a("findings") or not is_indefinite)
        if is_patient or token.text in ("but", "presents", "presented"):
            return False
        if token.is_a("family_history"):
            return True
        if token.is_a("other_persons") and _has_it(before[:place], before[place + 1 :]):
            return True
    return False


def _has_it(earlier: list[Token], between: list[Token]) -> bool:
    """Tell whether the person who is named between these tokens has the condition."""
    following = token_at(between, 0)
    if following.text == "of" or any(each.is_a("roles") for each in _noun_phrase(earlier)):
        return False
    is_informant = any(token.is_a("informing") for token in between)
    if is_informant and not {"own", "who"} & set(_texts(between)):
        return False
    if following.text == "'":
        return True
    is_companion = token_at(earlier, len(earlier) - len(_noun_phrase(earlier)) - 1).is_preposition
    is_described = following.text in ("who", "with", "has", "had", "(")
    is_described |= _texts(between[:2]) in ([",", "who"], [",", "a"], [",", "an"])
    if is_described or is_companion:
        return is_described
    # In "She lost her husband and has PTSD" the first subject goes on.
    has_subject = any(token.is_a("patient") for token in earlier[:2])
    goes_on = any(_starts_anew(between, place) for place in range(len(between)))
    return following.is_a("linking_verbs") or not (has_subject and goes_on)


def _noun_phrase(earlier: list[Token]) -> list[Token]:
    """Give the few words that lead up to a noun, such as "a single" or "his older"."""
    phrase: list[Token] = []
    for token in reversed(earlier[-NEAR:]):
        if token.is_preposition or not token.is_a("word") or token.text == "whose":
            break
        phrase.insert(0, token)
        if token.text in _POSSESSIVES:
            break
    return phrase


def _texts(tokens: list[Token]) -> list[str]:
    return [token.text for token in tokens]
