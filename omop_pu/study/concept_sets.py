"""Read a concept set from JSON or a table, as ATLAS, Capr or omopgenerics writes it."""

import re
from decimal import Decimal
from pathlib import Path
from typing import Any

from omop_pu.core.errors import InputError
from omop_pu.study.sections import MAX_CONCEPT_IDS, ConceptItem, ConceptSet

_JSON_FLAGS = {
    "isexcluded": "excluded",
    "includedescendants": "descendants",
    "includemapped": "mapped",
}
_HEADINGS = {
    "concept_id": ("Concept ID",),
    "excluded": ("Exclude", "excluded", "isExcluded"),
    "descendants": ("Descendants", "includeDescendants"),
    "mapped": ("Mapped", "includeMapped"),
}
_NAMES_THE_SET = re.compile(r"(conceptset|codelist)(expression)?(id|name)")
_DESCRIBES = re.compile(
    rf"{_NAMES_THE_SET.pattern}|concept(id|name|code|classid)|(domain|vocabulary)(id)?"
    r"|standardconcept|invalidreason|valid(start|end)date"
)
_BOOKKEEPING = {"concept", "conceptid", "conceptsetid", "id"}
_TRUTHS = {"true": True, "1": True, "false": False, "0": False, "none": False}
_EXPORT = "Export the concept set's expression from ATLAS."


def concept_set_from_json(content: Any) -> ConceptSet:
    """Read ATLAS JSON: a concept set, its expression, or its bare list of items."""
    if "primarycriteria" in _by_plain_key(content):
        raise InputError("This is a cohort definition. Give it as atlas_cohort.")
    content = _by_plain_key(content).get("expression", content)
    items = _by_plain_key(content).get("items", content)
    if not isinstance(items, list):
        raise InputError(f'There is no list of "items". {_EXPORT}')
    _check_length(len(items))
    return _in_order([_json_item(number, item) for number, item in enumerate(items, 1)])


def concept_set_from_table(path: Path) -> ConceptSet:
    # Loaded here, since pandas would slow the start of every command.
    from omop_pu.tables.reading import read_table
    from omop_pu.tables.spellings import flags

    try:
        table = read_table(path, "Concept ID", "conceptId")
    except InputError as error:
        # The reader words its remedies for tables of persons.
        raise InputError(str(error).replace("for each person", "for each concept")) from None
    _check_length(len(table.cells))
    columns = {_plain_key(name): name for name in table.cells.columns}
    named = {
        field: [columns[key] for key in map(_plain_key, names) if key in columns]
        for field, names in _HEADINGS.items()
    }
    # A list of concepts has no flags. Any other column may be a misspelt one.
    is_list = all(_DESCRIBES.fullmatch(key) for key in columns)
    wanted = {"concept_id": named["concept_id"]} if is_list else named
    if missing := [_HEADINGS[field][0] for field, found in wanted.items() if not found]:
        raise InputError(f"The header lacks the column {', '.join(missing)}. {_EXPORT}")
    if repeated := next((found for found in named.values() if found[1:]), None):
        raise InputError(f"The columns {' and '.join(repeated)} mean the same. Keep one.")
    [id_column] = wanted.pop("concept_id")
    ids = table.text(id_column).str.replace(r"[.,]00?$", "", regex=True)
    table.refuse(
        id_column,
        ~ids.str.fullmatch(r"0*[1-9][0-9]{0,14}").astype(bool),
        "Write a concept id above 0 in digits alone, or remove the line.",
    )
    for column in (columns[key] for key in columns if _NAMES_THE_SET.fullmatch(key)):
        sets = table.text(column)
        table.refuse(
            column,
            (sets != sets.iloc[0]) & (sets != ""),
            "That is a second concept set. Keep one in the file.",
        )
    switches = {
        field: flags(table, column, "Write TRUE or FALSE.").tolist()
        for field, [column] in wanted.items()
    }
    return _in_order(
        [
            ConceptItem(concept_id=int(id_), **{field: on[row] for field, on in switches.items()})
            for row, id_ in enumerate(ids)
        ]
    )


def concept_id(value: Any) -> int:
    """A JSON value as an id. With an exponent, it must still show every digit."""
    written = str(value).strip()
    if not re.fullmatch(r"[0-9]{1,15}(\.[0-9]{1,15})?([eE]\+?[0-9]{1,2})?", written):
        raise InputError(f'"{written[:40]}" is no concept id. {_EXPORT}')
    number = Decimal(written)
    if number >= 10**15 or number % 1 or int(number.as_tuple().exponent) > 0:
        raise InputError(
            f"The concept id {written} has lost digits, or may have. Write it in full, as a whole "
            "number."
        )
    return int(number)


def _json_item(number: int, item: Any) -> ConceptItem:
    fields = _by_plain_key(item)
    written = str(_by_plain_key(fields.get("concept")).get("conceptid")).strip()
    if not re.fullmatch(r"0*[1-9][0-9]{0,14}([.eE].*)?", written):
        raise InputError(f'Item {number} has no "concept" with a "CONCEPT_ID" above 0. {_EXPORT}')
    switches = {}
    for key, value in fields.items():
        if key in _BOOKKEEPING:
            continue
        # A misspelt flag would otherwise read as false.
        if key not in _JSON_FLAGS or str(value).lower() not in _TRUTHS:
            raise InputError(
                f'Item {number} has "{key[:40]}": {str(value)[:40]}. Its flags are isExcluded, '
                "includeDescendants and includeMapped, each true or false."
            )
        switches[_JSON_FLAGS[key]] = _TRUTHS[str(value).lower()]
    return ConceptItem(concept_id=concept_id(written), **switches)


def _by_plain_key(content: Any) -> dict[str, Any]:
    if not isinstance(content, dict):
        return {}
    return {_plain_key(key): value for key, value in content.items()}


def _plain_key(name: str) -> str:
    return re.sub(r"[\s_.]", "", name.lower())


def _check_length(length: int) -> None:
    if length > MAX_CONCEPT_IDS:
        raise InputError(f"The concept set is over the limit of {MAX_CONCEPT_IDS:,} items.")


def _in_order(items: list[ConceptItem]) -> ConceptSet:
    """Sort the items, so that the order of the file does not change the study."""
    ordered = sorted(set(items), key=lambda item: tuple(item.model_dump().values()))
    return ConceptSet(items=tuple(ordered))
