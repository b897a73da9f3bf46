"""Describes the public surface as plain values.

With a release first on the path, `python tests/release/surface.py` prints the file that pins it.
"""

import dataclasses
import inspect
import json
from importlib import import_module

import typer
from pydantic import BaseModel

MODULES = (
    "omop_pu",
    "omop_pu.cdm",
    "omop_pu.estimation",
    "omop_pu.validation",
    "omop_pu.pipeline.folder",
    "synthetic_cdm",
)
PLAIN = (bool, int, float, str, tuple, type(None))


def parameters(function):
    """Name, kind and default of each. A default that is no plain value is given as "..."."""

    def default(value):
        if value is inspect.Parameter.empty:
            return "required"
        return repr(value) if isinstance(value, PLAIN) else "..."

    found = inspect.signature(function).parameters.values()
    return [[each.name, each.kind.name, default(each.default)] for each in found]


def calls(name, value):
    """The parameters of a function, or of a class and of each public method that we wrote."""
    if inspect.isfunction(value):
        return {name: parameters(value)}
    if not inspect.isclass(value) or issubclass(value, Exception | BaseModel):
        return {}
    methods = {
        f"{name}.{key}": parameters(member)
        for key, member in inspect.getmembers(value, inspect.isroutine)
        if key[0] != "_" and member.__module__.startswith(("omop_pu", "synthetic_cdm"))
    }
    return {name: parameters(value), **methods}


def attributes(value):
    if not inspect.isclass(value):
        return []
    own = [each for each in value.__mro__ if each.__module__.startswith(("omop_pu", "synthetic"))]
    names = {name for each in own for name in vars(each)} | set(getattr(value, "model_fields", ()))
    if dataclasses.is_dataclass(value):
        names |= {field.name for field in dataclasses.fields(value)}
    return sorted(name for name in names if not name.startswith(("_", "model_", "set_")))


def keys(model):
    """The path of every key that the model's JSON can hold."""
    schema = model.model_json_schema(mode="serialization")

    def walk(node, path):
        node = schema["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node
        for name, child in node.get("properties", {}).items():
            yield f"{path}{name}"
            yield from walk(child, f"{path}{name}.")
        for child in (*node.get("anyOf", ()), node.get("items"), node.get("additionalProperties")):
            if isinstance(child, dict):
                yield from walk(child, path)

    return sorted(set(walk(schema, "")))


def flags(command, name="omop-pu"):
    found = {name: [[each.opts, each.required, each.envvar] for each in command.params]}
    for key, each in getattr(command, "commands", {}).items():
        found |= flags(each, f"{name} {key}")
    return found


def surface():
    import omop_pu
    from omop_pu.cli import app

    exported = {
        f"{module}:{name}": getattr(import_module(module), name)
        for module in MODULES
        for name in import_module(module).__all__
    }
    models = (omop_pu.Results, omop_pu.Counts, omop_pu.CdmCheck, omop_pu.Study)
    return {
        "attributes": {name: attributes(value) for name, value in exported.items()},
        "homes": {name: getattr(omop_pu, name).__module__ for name in omop_pu.__all__},
        "calls": {k: v for name, value in exported.items() for k, v in calls(name, value).items()},
        "keys": {model.__name__: keys(model) for model in models},
        "flags": flags(typer.main.get_command(app)),
    }


if __name__ == "__main__":
    parts = (
        f' "{part}": {{\n'
        + ",\n".join(f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in entries.items())
        + "\n }"
        for part, entries in surface().items()
    )
    print("{\n" + ",\n".join(parts) + "\n}")
