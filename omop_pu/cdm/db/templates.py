"""Fill a template of sql/ by editing its syntax tree, and write it in an engine's dialect.

In a template, `:name` is a value or a list, `cdm.x` and `vocab.x` are tables of the database, and
`part.x` is the template x.sql as a common table expression. A list of None admits every value.
`MATCHES_ANY(code, :patterns)` tests a code against patterns that are exact or end in `*`, and in
which `?` is any one character. `WHERE IN_SAMPLE(id, :person_sample)` keeps the persons of a sample
or a scope, and is left out where there is none. `PLACE_IN(text, :list)` numbers a text.
`ROUND_DOWN(number, :list)` gives the highest of the list that is not above the number, or 0.
`CONTAINS_ANY(text, :pieces)`, `LIKE_ANY(text, :patterns)` and `IS_PAIR(a, b, :pairs)` test what
they say, and `IS_ONE_WORD(text)` that it has only letters, digits and dots.
`BLANK_AS_NULL(column)` is for engines that let a column of any type hold empty text.
A date that is cast to one takes its datetime's day where it is empty.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cache, lru_cache
from typing import Any, NamedTuple

import sqlglot
from sqlglot import exp

from omop_pu.cdm.db.engines import Engine
from omop_pu.cdm.db.scopes import LISTED, UNLISTED, Listed
from omop_pu.cdm.db.writing import write_sql
from omop_pu.cdm.tables import DIAGNOSIS_TABLES, FoundTable
from omop_pu.core.files import sql_text


@dataclass(frozen=True)
class Lookup:
    """In place of a list: these ids, and those in a column of each of some templates."""

    ids: tuple[int, ...]
    columns: tuple[tuple[str, str], ...]
    also: tuple["Lookup", ...] = ()
    without: "Lookup | None" = None
    values: tuple[tuple[str, Any], ...] = ()
    """Values for these templates alone, whose names then need a `prefix`."""
    prefix: str = ""

    def __bool__(self) -> bool:
        return bool(self.ids or self.columns or any(self.also))


def is_in(subject: Any, members: Any) -> Any:
    """`members` of None admits every value."""
    if not members:
        return exp.paren(exp.Literal.number(1).eq(int(members is None)))
    if not isinstance(members, Lookup):
        if len(members) > 100 and all(type(each) is int for each in members):
            # As one piece of text, since a node for each id takes longer than the query.
            return exp.In(this=subject, expressions=[exp.var(", ".join(map(str, sorted(members))))])
        return exp.In(this=subject, expressions=[exp.convert(m) for m in sorted(members)])
    tests = [is_in(subject.copy(), each) for each in (set(members.ids), *members.also) if each]
    for part, column in members.columns:
        tests.append(subject.isin(query=exp.select(column).from_(members.prefix + part)))
    test = exp.or_(*tests, copy=False)
    if members.without:
        test = exp.and_(test, exp.not_(is_in(subject.copy(), members.without)), copy=False)
    return exp.paren(test, copy=False)


def place_in(subject: Any, members: Collection[str]) -> Any:
    """From 1 in sorted order, and 0 for any other value."""
    case = exp.Case(this=subject, default=exp.convert(0))
    for place, member in enumerate(sorted(members), start=1):
        case.append("ifs", exp.If(this=exp.convert(member), true=exp.convert(place)))
    return case if members else exp.convert(0)


def round_down(number: Any, steps: Collection[int]) -> Any:
    case = exp.Case(default=exp.convert(0))
    for step in sorted(steps, reverse=True):
        case.append("ifs", exp.If(this=number >= step, true=exp.convert(step)))
    return case


def is_pair(first: Any, second: Any, pairs: Collection[tuple[int, float]]) -> Any:
    firsts = defaultdict(set)
    for one, other in pairs:
        firsts[other].add(one)
    tests = [
        exp.and_(second.copy().eq(exp.convert(other)), is_in(first.copy(), ones), copy=False)
        for other, ones in sorted(firsts.items())
    ]
    return exp.paren(exp.or_(*tests, copy=False)) if tests else is_in(first, ())


def contains_any(text: Any, pieces: Collection[str]) -> Any:
    tests = [exp.StrPosition(this=text.copy(), substr=exp.convert(x)) > 0 for x in sorted(pieces)]
    return exp.paren(exp.or_(*tests, copy=False)) if tests else is_in(text, ())


def like_any(text: Any, patterns: Collection[str]) -> Any:
    return exp.paren(exp.or_(*(text.like(exp.convert(each)) for each in sorted(patterns))))


def matches_any(code: Any, patterns: Collection[str]) -> Any:
    """Match a code by substrings rather than LIKE, so `_` and `%` mean themselves."""
    exact = {pattern for pattern in patterns if not re.search(r"[*?]", pattern)}
    heads = defaultdict(set)
    for pattern in set(patterns) - exact:
        head = re.split(r"[*?]", pattern)[0]
        heads[len(head), pattern[len(head) :]].add(head)
    tests = [is_in(code.copy(), exact)] if exact or not heads else []
    for (length, rest), members in sorted(heads.items()):
        pieces = [is_in(_piece(code, 0, length), members)]
        for run in re.finditer(r"[^*?]+", rest):
            pieces.append(is_in(_piece(code, length + run.start(), len(run[0])), [run[0]]))
        size, needed = exp.Length(this=code.copy()), length + len(rest.removesuffix("*"))
        if not rest.endswith("*"):
            pieces.append(size.eq(needed))
        elif rest.endswith("?*"):
            pieces.append(size >= needed)
        tests.append(exp.and_(*pieces, copy=False))
    return exp.paren(exp.or_(*tests, copy=False), copy=False)


def _piece(code: Any, offset: int, length: int) -> exp.Substring:
    return exp.Substring(
        this=code.copy(), start=exp.convert(offset + 1), length=exp.convert(length)
    )


Values = Mapping[str, Any]

# How the codes of ICD-10's findings and encounters begin, and those of no other common vocabulary.
_ONLY_ICD10 = frozenset(f"{letter}{digit}" for letter in "RZ" for digit in range(10)) - {"R0"}

_UNLIMITED = ("person_sample", "cell_sample")
_LIST_FUNCTIONS: dict[str | None, Callable[..., Any]] = {
    each.__name__: each
    for each in (matches_any, contains_any, like_any, place_in, round_down, is_pair)
}


@dataclass(frozen=True)
class Written:
    """Finished SQL. Given as the value named x, it takes the place of `part.x`."""

    sql: str
    parts: tuple[str, ...] = ()
    """The parts that it reads, by their bare names."""


@dataclass(frozen=True)
class Applied:
    """Like `Written`, but a template in which `cdm.inspected` is `table`."""

    template: str
    table: FoundTable | None = None
    parts: tuple[str, ...] = ()


def render(
    template: str,
    engine: Engine,
    tables: Mapping[str, FoundTable],
    event_parts: Mapping[str, Sequence[str]],
    values: Values,
) -> str:
    """A SELECT from one of `event_parts` is repeated for each of that part's tables."""
    parts: dict[str, str] = {}
    is_listed = False
    values = dict.fromkeys(_UNLIMITED) | dict(values)
    if "person" in tables:
        # Without its columns, any table stands in for one that is missing: nothing matches it.
        blank = replace(tables["person"], columns={})
        tables = {"death": blank, "concept": blank, "visit_occurrence": blank, **tables}

    def look_up(lookup: Lookup) -> None:
        for part, _ in lookup.columns:
            if (name := lookup.prefix + part) not in parts:
                parts[name] = load(part, tables, {**values, **dict(lookup.values)}, nested=True)
        for other in filter(None, (*lookup.also, lookup.without)):
            look_up(other)

    def define(part: str) -> None:
        if part in parts:
            return
        given = values.get(part)
        for each in given.parts if isinstance(given, Written | Applied) else ():
            define(each)
        if isinstance(given, Written):
            parts[part] = f"(\n{given.sql}\n)"
        elif isinstance(given, Applied):
            known = {**tables, "inspected": given.table} if given.table else tables
            parts[part] = load(given.template, known, values, nested=True)
        elif part not in event_parts:
            parts[part] = load(part, tables, values, nested=True)

    def load(name: str, known: Mapping[str, FoundTable], given: Values, *, nested: bool) -> str:
        nonlocal is_listed
        needs = _needs(name)
        is_listed |= "person_sample" in needs.values and given["person_sample"] == Listed()
        for part in needs.parts:
            for source in event_parts.get(part, ()):
                event = {"event": tables[source]}
                own = {
                    "holds_diagnoses": int(source in DIAGNOSIS_TABLES),
                    "event_table": source,
                    "only_icd10": _ONLY_ICD10,
                }
                parts[f"{source}_{part}"] = load("events", event, own, nested=True)
            define(part)
        for key in needs.values:
            if isinstance(given[key], Lookup):
                look_up(given[key])
        return _fill(
            name,
            engine,
            tuple((table, known[table]) for table in needs.tables),
            tuple((part, tuple(event_parts[part])) for part in needs.parts if part in event_parts),
            tuple((key, _hashable(given[key])) for key in needs.values),
            nested,
        )

    query = load(template, tables, values, nested=False)
    if is_listed:
        parts = {LISTED: f"({UNLISTED})", **parts}
    definitions = ",\n".join(f"{name} AS {part}" for name, part in parts.items())
    return f"WITH {definitions}\n{query}" if parts else query


class _Needs(NamedTuple):
    parts: list[str]
    tables: list[str]
    values: list[str]


@cache
def _needs(template: str) -> _Needs:
    query = _parsed(template)
    tables = list(query.find_all(exp.Table))
    return _Needs(
        list(dict.fromkeys(table.name for table in tables if table.db == "part")),
        sorted({table.name for table in tables if table.db in ("cdm", "vocab")}),
        sorted({placeholder.name for placeholder in query.find_all(exp.Placeholder)}),
    )


def _hashable(value: Any) -> Any:
    return frozenset(value) if isinstance(value, list | tuple | set) else value


# A study's queries share most of their parts, and copying and writing trees is the main cost.
@lru_cache(maxsize=1024)
def _fill(
    template: str,
    engine: Engine,
    tables: tuple[tuple[str, FoundTable], ...],
    event_parts: tuple[tuple[str, tuple[str, ...]], ...],
    values: tuple[tuple[str, Any], ...],
    nested: bool,
) -> str:
    """One file's SQL, in which each part is only named."""
    query = _bind(_parsed(template), dict(tables))
    if template in engine.keeps_repeats:
        query.set("distinct", None)
    for join in query.find_all(exp.Join):
        if not join.side:
            join.set("kind", engine.inner_join)
    # No template sorts a null, and any order for them but the engine's own needs extra syntax.
    nulls = sqlglot.Dialect.get_or_raise(engine.dialect).NULL_ORDERING
    for key in query.find_all(exp.Ordered):
        first_if = "nulls_are_large" if key.args.get("desc") else "nulls_are_small"
        key.set("nulls_first", nulls == first_if)
    given = dict(values)
    for where in list(query.find_all(exp.Where)):
        if isinstance(test := where.this, exp.Anonymous) and test.name.lower() == "in_sample":
            if sample := given[test.expressions[1].name]:
                test.replace(sample.condition(test.expressions[0]))
            else:
                where.pop()
            if sample == Listed() and template in engine.joins_list_first:
                # A planner moves no test into a subquery that has an OFFSET.
                where.parent_select.offset(0, copy=False)  # type: ignore[union-attr]
    # Children first, so that a rewrite copies arguments that are already finished.
    for node in reversed(list(query.dfs())):
        replacement = _translate(node, engine, given)
        if replacement is not None:
            node.replace(replacement)
    query = _name_parts(query, dict(event_parts))
    return write_sql(exp.Subquery(this=query) if nested else query, engine)


def _name_parts(query: exp.Query, event_parts: Mapping[str, Sequence[str]]) -> exp.Query:
    # Innermost first, so that an outer SELECT is copied with its subqueries finished.
    parts = [table for table in query.find_all(exp.Table) if table.db == "part"][::-1]
    for table in parts:
        table.set("db", None)
    for table in [table for table in parts if table.name in event_parts]:
        # A filter above a union may be applied late, after every column has been computed.
        select: Any = table.parent_select
        *others, last = [f"{source}_{table.name}" for source in event_parts[table.name]]
        branches = []
        for name in others:
            table.set("this", exp.to_identifier(name))
            branches.append(select.copy())
        table.set("this", exp.to_identifier(last))
        if branches:
            slot = select.replace(exp.Null())
            union = exp.union(*branches, select, distinct=False, copy=False)
            query = union if select is query else query
            slot.replace(union)
    return query


@cache
def _parsed(template: str) -> exp.Query:
    text = sql_text(template)
    query = sqlglot.parse_one(text, dialect="snowflake")
    assert isinstance(query, exp.Query)
    return query


def _bind(template: exp.Query, tables: Mapping[str, FoundTable]) -> exp.Query:
    """A copy with the database's own table and column names, quoted."""
    query = template.copy()
    by_alias = {}
    for table in list(query.find_all(exp.Table)):
        if table.db in ("cdm", "vocab"):
            found = by_alias[table.alias] = tables[table.name]
            table.set("this", exp.to_identifier(found.name, quoted=True))
            table.set("db", exp.to_identifier(found.schema, quoted=True))
            table.set("catalog", exp.to_identifier(found.catalog, quoted=True))
    for column in list(query.find_all(exp.Column)):
        if column.table in by_alias:
            found, role = by_alias[column.table], column.name
            days = [
                _day(found, r, column.table) for r in (role, f"{role}time") if r in found.columns
            ]
            if days and isinstance(cast := column.parent, exp.Cast) and cast.to.is_type("date"):
                cast.replace(exp.func("COALESCE", *days) if days[1:] else days[0])
            elif role in found.columns:
                column.set("this", exp.to_identifier(found.columns[role], quoted=True))
            else:
                column.replace(exp.null())
    return query


def _day(table: FoundTable, role: str, alias: str) -> Any:
    column = exp.column(exp.to_identifier(table.columns[role], quoted=True), alias)
    if role in table.date_readers:
        return exp.Anonymous(this=table.date_readers[role], expressions=[column])
    return exp.cast(column, "date")


def _translate(node: Any, engine: Engine, values: Values) -> Any:
    function = node.name.lower() if isinstance(node, exp.Anonymous) else None
    if function in _LIST_FUNCTIONS:
        *subjects, members = node.expressions
        return _LIST_FUNCTIONS[function](*subjects, values[members.name])
    if function == "blank_as_null":
        return _rewrite(engine, function, *node.expressions) or node.expressions[0]
    if function == "is_one_word":
        plain = exp.RegexpLike(this=node.expressions[0], expression=exp.convert("^[A-Za-z0-9.]*$"))
        return exp.paren(_rewrite(engine, function, *node.expressions) or plain)
    if isinstance(node, exp.In) and isinstance(next(iter(node.expressions), None), exp.Placeholder):
        return is_in(node.this, values[node.expressions[0].name])
    if isinstance(node, exp.Placeholder):
        return literal(values[node.name], engine)
    if isinstance(node, exp.Cast):
        return _rewrite(engine, f"cast_{node.to.this.name.lower()}", node.this)
    if isinstance(node, exp.DateDiff | exp.DateAdd | exp.DPipe):
        return _rewrite(engine, node.key, node.this, node.expression)
    if isinstance(node, exp.Year | exp.Month | exp.Day | exp.Trim):
        return _rewrite(engine, node.key, node.this)
    return _rewrite(engine, function, *node.expressions) if function else None


def literal(value: object, engine: Engine) -> Any:
    """A value as a SQL literal; None for a collection, which its parent expression renders."""
    if isinstance(value, date):
        text = exp.Literal.string(value.isoformat())
        return _rewrite(engine, "date_literal", text) or exp.cast(text, "date")
    return exp.convert(value) if isinstance(value, int | str) else None


def _rewrite(engine: Engine, name: str, *arguments: Any) -> Any:
    if name not in engine.rewrites:
        return None
    given = dict(zip("ab", arguments, strict=False))
    return _parsed_rewrite(engine.rewrites[name], engine.dialect).transform(
        lambda node: given[node.name].copy() if isinstance(node, exp.Placeholder) else node
    )


@cache
def _parsed_rewrite(text: str, dialect: str) -> Any:
    return sqlglot.parse_one(text, dialect=dialect)
