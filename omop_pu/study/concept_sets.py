"""Read an ATLAS concept set from its JSON or its CSV export."""

from pathlib import Path
from typing import Any

from omop_pu.core.errors import InputError
from omop_pu.study.sections import MAX_CONCEPT_IDS, ConceptItem, ConceptSet

_JSON_FLAGS = {
    "isexcluded": "excluded",
    "includedescendants": "descendants",
    "includemapped": "mapped",
}
_CSV_FLAGS = {"Exclude": "excluded", "Descendants": "descendants", "Mapped": "mapped"}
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
    from omop_pu.tables.table import column_key

    try:
        table = read_table(path, "Concept ID")
    except InputError as error:
        # The reader words its remedies for tables of persons.
        raise InputError(str(error).replace("for each person", "for each concept")) from None
    _check_length(len(table.cells))
    columns = {column_key(name): name for name in table.cells.columns}
    if missing := [name for name in ("Concept ID", *_CSV_FLAGS) if column_key(name) not in columns]:
        raise InputError(f"The header lacks the column {', '.join(missing)}. {_EXPORT}")
    ids = table.text(columns["concept_id"]).str.replace(r"[.,]00?$", "", regex=True)
    table.refuse(
        columns["concept_id"],
        ~ids.str.fullmatch(r"0*[1-9][0-9]{0,14}").astype(bool),
        "Write a concept id above 0 in digits alone, or remove the line.",
    )
    if "concept_set_id" in columns:
        sets = table.text(columns["concept_set_id"])
        table.refuse(
            columns["concept_set_id"],
            (sets != sets.iloc[0]) & (sets != ""),
            "That is a second concept set. Keep one in the file.",
        )
    switches = {
        field: flags(table, columns[column_key(name)], "Write TRUE or FALSE.").tolist()
        for name, field in _CSV_FLAGS.items()
    }
    return _in_order(
        [
            ConceptItem(concept_id=int(id_), **{field: on[row] for field, on in switches.items()})
            for row, id_ in enumerate(ids)
        ]
    )


def _json_item(number: int, item: Any) -> ConceptItem:
    fields = _by_plain_key(item)
    written = str(_by_plain_key(fields.get("concept")).get("conceptid")).strip().removesuffix(".0")
    if not (written.isascii() and written.isdigit() and len(written) <= 15 and int(written)):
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
    return ConceptItem(concept_id=int(written), **switches)


def _by_plain_key(content: Any) -> dict[str, Any]:
    if not isinstance(content, dict):
        return {}
    return {key.lower().replace("_", ""): value for key, value in content.items()}


def _check_length(length: int) -> None:
    if length > MAX_CONCEPT_IDS:
        raise InputError(f"The concept set is over the limit of {MAX_CONCEPT_IDS:,} items.")


def _in_order(items: list[ConceptItem]) -> ConceptSet:
    """Sort the items, so that the order of the file does not change the study."""
    ordered = sorted(set(items), key=lambda item: tuple(item.model_dump().values()))
    return ConceptSet(items=tuple(ordered))
