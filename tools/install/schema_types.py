"""The types that schema.py describes the configuration with.

Each type has two schemas. The file's (draft 7) takes YAML as people type it: numbers in quotes,
words in any letter case, and keys without a value. The API's (OpenAPI 3.1) has JSON's own types.
"""

from typing import Any, NamedTuple

Schema = dict[str, Any]


class Type(NamedTuple):
    file: Schema
    api: Schema

    def in_api(self, **keywords: Any) -> "Type":
        return Type(self.file, self.api | keywords)

    def in_file(self, **keywords: Any) -> "Type":
        return Type(self.file | keywords, self.api)


class Unset(str):
    """Says in words what applies without a key, where no value stands for that."""


def described(kind: Type, description: str) -> Type:
    # Draft 7 ignores whatever is beside a $ref.
    file = {"allOf": [kind.file]} if "$ref" in kind.file else kind.file
    return Type({"description": description} | file, {"description": description} | kind.api)


def key(kind: Type, description: str, default: Any = None) -> Type:
    """A key of a mapping. It is required unless it has a default, which may be Unset."""
    note = {"x-default" if isinstance(default, Unset) else "default": default}
    kind = described(kind, description)
    return kind if default is None else kind.in_file(**note).in_api(**note)


def component(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def ref(definition: str, api: Schema) -> Type:
    return Type({"$ref": f"#/definitions/{definition}"}, api)


def count(least: int, most: int) -> Type:
    bounds = {"minimum": least, "maximum": most}
    digits = {"type": ["integer", "string"], "pattern": "^(0|[1-9][0-9]*)$"}
    return Type(digits | bounds, {"type": "integer"} | bounds)


def any_case(words: str) -> str:
    letters = (f"[{c.lower()}{c.upper()}]" if c.isalpha() else c for c in words.replace(" ", "|"))
    return f"({''.join(letters)})"


def choice(*words: str) -> Type:
    """An editor offers what `enum` lists."""
    other_case = {"type": "string", "pattern": f"^{any_case(' '.join(words))}$"}
    return Type({"anyOf": [{"enum": words}, other_case]}, {"type": "string", "examples": words})


def amount(units: str) -> Schema:
    pattern = rf"^[0-9]+(\.[0-9]+)? *{any_case(units)}?$"
    return {"type": ["number", "string"], "minimum": 0, "pattern": pattern}


def either(*kinds: Type) -> Type:
    return Type({"anyOf": [kind.file for kind in kinds]}, {"oneOf": [kind.api for kind in kinds]})


def several(item: Type, least: int = 0) -> Type:
    """A single value, though not a single mapping, stands for a list of one."""
    rows = {"type": "array", "items": {"anyOf": [item.file, {"type": "null"}]}, "minItems": least}
    single = {"allOf": [item.file, {"not": {"type": "object"}}]}
    file = {"anyOf": [rows, single] + ([] if least else [{"type": "null"}])}
    return Type(file, {"type": ["array", "string"], "items": item.api})


def mapping(**keys: Type) -> Type:
    required = [name for name in keys if not keys[name].file.keys() & {"default", "x-default"}]
    closed = {"type": "object", "additionalProperties": False}
    both = closed | {"required": required} if required else closed
    file = both if required else closed | {"type": ["object", "null"]}
    return Type(
        file | {"properties": {name: kind.file for name, kind in keys.items()}},
        both | {"properties": {name: kind.api for name, kind in keys.items()}},
    )


def by_name(value: Type) -> Type:
    return Type(
        {"type": ["object", "null"], "additionalProperties": value.file},
        {"type": "object", "additionalProperties": value.api},
    )


def one_of(*forms: str) -> Schema:
    """Each form is the key that marks it, and then those that may go with that one."""
    keys = (form.split() for form in forms)
    options = [{"required": each[:1], "propertyNames": {"enum": each}} for each in keys]
    return {"type": "object", "oneOf": options}


TEXT = Type({"type": ["string", "number", "boolean"]}, {"type": "string"})
FLAG = ref("flag", {"type": "boolean"})
SIZE = ref("size", component("Size"))
DURATION = ref("duration", component("Duration"))
DECIMAL: Schema = {"type": ["number", "string"], "minimum": 0}
MONEY = ref("money", DECIMAL)
DEFINITIONS = {
    "flag": {
        "description": "`true` or `false`; also `yes`, `no`, `on` and `off`.",
        "type": ["boolean", "string"],
        "pattern": f"^{any_case('true false yes no on off')}$",
    },
    "size": {
        "description": "Bytes, or a number with `kB`, `MB`, `GB`, `TB` (powers of 1,000) or `KiB`,"
        " `MiB`, `GiB`, `TiB`, such as `500kB` or `1.5 GiB`. Up to `1000TB`. `Mb` is refused, as it"
        " may mean bits.",
        **amount("B kB MB GB TB KiB MiB GiB TiB"),
    },
    "duration": {
        "description": "Seconds, or one number with `ms`, `s`, `m`, `h` or `d`, such as `90m`. From"
        " `1ms` to `3650d`. `1M` is refused, as it may mean months.",
        **amount("ms s m h d"),
    },
    "money": {
        "description": "A number such as `2.50`, in the one currency that `prices` uses, with no"
        " sign or separator. Up to 1,000,000,000, with up to 9 decimal places.",
        "pattern": r"^[0-9]+(\.[0-9]+)?([eE]-[0-9]+)?$",
        **DECIMAL,
    },
}
