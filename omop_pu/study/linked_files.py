"""Replaces each file that a study names by its content: concept sets, cohorts and queries."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

from omop_pu.core.errors import InputError, suggest
from omop_pu.core.files import file_errors
from omop_pu.study.cues import Cues, read_cues
from omop_pu.study.definitions import MAX_CONCEPT_IDS, AtlasCohort, ConceptItem, ConceptSet
from omop_pu.study.standards import STANDARDS, read_standard_population, standard_named
from omop_pu.study.variants import checked_variants, naming_variant, overridden
from omop_pu.tables.cells import flags
from omop_pu.tables.reading import read_table
from omop_pu.tables.text import as_text, parse_json, parse_toml

Locate = Callable[[str], Path]

MAX_STUDY_BYTES = 1_000_000
MAX_FILE_BYTES = 10_000_000
MAX_TOTAL_BYTES = 30_000_000
MAX_SQL_CHARACTERS = 100_000
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".zip")
_PROSE_KEYS = ("name", "description", "title", "cdmversionrange")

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


def with_files_read(
    study: Mapping[str, Any], folder: Path, locate: Locate | None = None
) -> dict[str, Any]:
    """Replace file paths with their content. Other values are left to validation.

    `locate` finds a file by its name, in place of `folder`. It is never asked for verdicts.
    Each variant becomes a whole study, with its overrides merged in.
    """
    locate = locate or folder.joinpath
    own = {key: part for key, part in study.items() if key != "variants"}
    variants = {}
    read = _files_read(own, folder, _within_total(locate))
    for name, overrides in checked_variants(study.get("variants", {})).items():
        with naming_variant(name):
            variants[name] = _files_read(overridden(own, overrides), folder, _within_total(locate))
    return read | {"variants": variants}


def _files_read(study: Mapping[str, Any], folder: Path, locate: Locate) -> dict[str, Any]:
    read = {key: dict(part) if isinstance(part, dict) else part for key, part in study.items()}
    if "condition" in read:
        read["condition"] = _definition_read("condition", read["condition"], folder, locate)
    strata = read.get("strata")
    if isinstance(strata, dict) and isinstance(name := strata.get("standard_population"), str):
        # A file of that name comes first, as it always has.
        if (standard := standard_named(name)) and not locate(name).exists():
            strata["standard_population"] = standard.cells
        elif not Path(name).suffix and not locate(name).exists():
            raise InputError(
                f'strata.standard_population: "{name}" is no file. {suggest(name, STANDARDS)}'
            )
    for section, key, reader in (
        ("features", "exclude_concept_set", _read_concept_set),
        ("population", "atlas_cohort", _read_atlas_cohort),
        ("strata", "standard_population", read_standard_population),
    ):
        keys = read.get(section)
        if isinstance(keys, dict) and isinstance(keys.get(key), str | Path):
            keys[key] = _read(f"{section}.{key}", locate(keys[key]), reader)
    for section in ("algorithms", "signals"):
        named = read.get(section, {})
        for name, keys in named.items() if isinstance(named, dict) else ():
            named[name] = _definition_read(f"{section}.{name}", keys, folder, locate)
    if isinstance(strata, dict) and isinstance(groups := strata.get("groups"), dict):
        strata["groups"] = {
            name: _definition_read(f"strata.groups.{name}", keys, folder, locate)
            for name, keys in groups.items()
        }
    features = read.get("features")
    if isinstance(features, dict) and isinstance(features.get("sql"), dict):
        features["sql"] = [
            _read(f"features.sql.{name}", locate(str(path)), partial(_read_sql_feature, name))
            for name, path in sorted(features["sql"].items())
        ]
    return read


def check_total(size: int) -> None:
    """Refuses a study whose files have too many bytes together."""
    if size > MAX_TOTAL_BYTES:
        raise InputError(
            f"The study's files are over the limit of {MAX_TOTAL_BYTES:,} bytes in all. Name "
            "fewer or smaller ones."
        )


def _within_total(locate: Locate) -> Locate:
    """Counts a file each time that it is named, since each time it is read."""
    sizes = []

    def counted(name: str) -> Path:
        path = locate(name)
        # `_read` explains a file that cannot be read, or is too large by itself.
        with suppress(OSError, ValueError):
            sizes.append(min(path.stat().st_size, MAX_FILE_BYTES))
        check_total(sum(sizes))
        return path

    return counted


def _definition_read(place: str, keys: Any, folder: Path, locate: Locate) -> Any:
    if not isinstance(keys, dict):
        return keys
    if isinstance(keys.get("file"), str | Path):
        # Verdicts are person-level and may be many, so only a run reads them.
        keys = keys | {"file": {"path": (folder / keys["file"]).absolute()}}
    readers = {
        "concept_set": _read_concept_set,
        "atlas_cohort": _read_atlas_cohort,
        "cues": _read_cues,
    }
    return keys | {
        key: _read(f"{place}.{key}", locate(keys[key]), reader)
        for key, reader in readers.items()
        if isinstance(keys.get(key), str | Path)
    }


def _read(place: str, path: Path, reader: Callable[[Path], Any]) -> Any:
    try:
        with file_errors(path):
            if path.stat().st_size > MAX_FILE_BYTES:
                raise InputError(f"The file is over the limit of {MAX_FILE_BYTES:,} bytes.")
            if not path.is_file():
                raise InputError("This is not a file. Name the file itself.")
            return reader(path)
    except ValueError as error:
        raise InputError(f"{place} ({path.name}): {error}") from None


def _text(path: Path) -> str:
    return as_text(path.read_bytes(), "The file")


def _read_cues(path: Path) -> Cues:
    return read_cues(parse_toml(_text(path)))


def _read_concept_set(path: Path) -> ConceptSet:
    # Excel's "Unicode Text" ends in .txt, and so may JSON that was pasted into Notepad.
    is_text = path.suffix.lower() == ".txt" and not _text(path).lstrip().startswith(("{", "["))
    if is_text or path.suffix.lower() in _TABLE_SUFFIXES:
        concept_set = concept_set_from_table(path)
    else:
        concept_set = concept_set_from_json(parse_json(_text(path)))
    if not concept_set.side(excluded=False):
        raise InputError("The concept set includes no concept. Add one that is not excluded.")
    return concept_set


def _read_atlas_cohort(path: Path) -> AtlasCohort:
    content = parse_json(_text(path))
    # WebAPI wraps the definition, in some releases as text.
    content = content.get("expression", content) if isinstance(content, dict) else content
    content = parse_json(content) if isinstance(content, str) else content
    if not isinstance(content, dict) or not isinstance(content.get("PrimaryCriteria"), dict):
        raise InputError(
            'There are no "PrimaryCriteria". Save the JSON from the Export tab of a cohort '
            "definition in ATLAS, or give a concept set as concept_set."
        )
    listed = content.pop("ConceptSets", None) or []
    if not isinstance(listed, list) or not all(
        isinstance(each, dict) and type(each.get("id")) is int for each in listed
    ):
        raise InputError('"ConceptSets" must be a list in which each has a whole number as "id".')
    sets = {each["id"]: concept_set_from_json(each) for each in listed}
    if len(sets) < len(listed):
        raise InputError('Two of the "ConceptSets" have the same "id". Export the cohort again.')
    logic = _without_prose(content)
    logic["ConceptSets"] = [_as_atlas_writes(id_, each) for id_, each in sets.items()]
    definition = json.dumps(logic, sort_keys=True)
    return AtlasCohort(
        digest=_digest(definition), concept_sets=tuple(sets.values()), definition=definition
    )


def _read_sql_feature(name: str, path: Path) -> dict[str, str]:
    text = _text(path)
    if len(text) > MAX_SQL_CHARACTERS:
        raise InputError(f"The query is over the limit of {MAX_SQL_CHARACTERS:,} characters.")
    return {"name": name, "digest": _digest(text), "text": text}


def _without_prose(node: Any) -> Any:
    """Drop names and descriptions, which decide nothing and must not reach the SQL."""
    if isinstance(node, list):
        return [_without_prose(each) for each in node]
    if not isinstance(node, dict):
        return node
    if "CONCEPT_ID" in node:
        return {"CONCEPT_ID": concept_id(node["CONCEPT_ID"])}
    return {
        key: _without_prose(value)
        for key, value in node.items()
        if key.lower() not in _PROSE_KEYS and value is not None
    }


def _as_atlas_writes(id_: int, concept_set: ConceptSet) -> dict[str, Any]:
    items = [
        {
            "concept": {"CONCEPT_ID": item.concept_id},
            "isExcluded": item.excluded,
            "includeDescendants": item.descendants,
            "includeMapped": item.mapped,
        }
        for item in concept_set.items
    ]
    return {"id": id_, "name": str(id_), "expression": {"items": items}}


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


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
