"""Find a schema's tables and their columns, as the database spells them.

A warehouse is asked by selecting no rows from each spelling of a name. That needs no right but
SELECT, reaches other catalogues, and leaves out the drivers' reflection, which often fails.
"""

from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from decimal import Decimal
from itertools import product

from omop_pu.cdm.db.connections import Kind
from omop_pu.cdm.db.database import Database
from omop_pu.cdm.db.failures import NoSuchTable
from omop_pu.cdm.tables import FoundTable
from omop_pu.core.errors import InputError

_KINDS = {date: Kind.DATE, bool: Kind.BOOLEAN, float: Kind.FLOAT, Decimal: Kind.DECIMAL}


def find_schema(database: Database, wanted: str | None, option: str, holding: str) -> str | None:
    """On a warehouse, the spelling under which the table `holding` is found."""
    if not wanted:
        return None
    catalog, dot, name = wanted.rpartition(".")
    if _is_warehouse(database):
        parts = [_spellings(database, part) for part in (catalog, name) if part]
        for schema in map(".".join, product(*parts)):
            if _probed(database, schema, holding):
                return schema
        raise InputError(
            f'No table "{holding}" was found in the schema "{wanted}". Check {option}, which may '
            "be DATABASE.SCHEMA, and the role's rights."
        )
    known = database.connection.schemas(catalog)
    for spelling in (wanted, wanted.lower(), wanted.upper(), catalog + dot + name.lower()):
        if spelling in known:
            return spelling
    raise InputError(
        f'The database has no schema "{wanted}". '
        f"Leave {option} out, or give one of: {', '.join(known[:20])}."
    )


def table_spellings(database: Database, schemas: Mapping[str, str | None]) -> dict[str, str]:
    """Takes each table's schema, and leaves out the tables that do not exist."""
    if _is_warehouse(database):
        found = {name: _probed(database, schema, name) for name, schema in schemas.items()}
    else:
        listed = {schema: database.connection.relations(schema) for schema in {*schemas.values()}}
        found = {name: _among(listed[schema], name) for name, schema in schemas.items()}
    return {name: spelling for name, spelling in found.items() if spelling}


def _among(names: list[str], wanted: str) -> str | None:
    spellings = [name for name in names if name.lower() == wanted.lower()]
    return wanted if wanted in spellings else max(spellings, default=None)


def _probed(database: Database, schema: str | None, wanted: str) -> str | None:
    for spelling in _spellings(database, wanted):
        with suppress(NoSuchTable):
            database.column_names(database.table_at(schema, spelling))
            return spelling
    return None


def find_relation(database: Database, schema: str | None, wanted: str) -> FoundTable:
    """Look up any table or view, with rows or without."""
    if not (name := table_spellings(database, {wanted: schema}).get(wanted)):
        raise InputError(
            f'The database has no table "{wanted}" where it was sought. Check its name and schema.'
        )
    return database.table_at(schema, name)


def column_kinds(database: Database, schema: str | None, name: str) -> dict[str, Kind]:
    if _is_warehouse(database):
        return dict.fromkeys(database.column_names(database.table_at(schema, name)), Kind.UNKNOWN)
    return database.connection.columns(schema, name)


def kind_of_values(database: Database, column: FoundTable) -> Kind:
    """By the first value, whose Python type the drivers agree on better than on type codes."""
    for (value,) in database.rows("first_value", inspected=column):
        # Hive's driver gives dates as text.
        with suppress(ValueError):
            if isinstance(value, str) and value[4:5] == "-":
                value = date.fromisoformat(value[:10])
        return next(
            (kind for type_, kind in _KINDS.items() if isinstance(value, type_)), Kind.OTHER
        )
    return Kind.UNKNOWN


def _is_warehouse(database: Database) -> bool:
    return database.engine.driver is None


def _spellings(database: Database, name: str) -> list[str]:
    """First what the name means without quotes, unless it is given in them."""
    if len(name) > 2 and name[0] + name[-1] in ('""', "[]", "``"):
        return [name[1:-1]]
    unquoted = name.upper() if database.engine.upper_case_names else name
    return list(dict.fromkeys([unquoted, name, name.lower(), name.upper(), name.title()]))
