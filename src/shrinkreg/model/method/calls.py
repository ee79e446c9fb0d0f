"""A choice with settings, written such as "jkl(k=sqrt_hkb, base=huber(c=1.5))"."""

import ast
import inspect
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from shrinkreg.arithmetic import parse
from shrinkreg.errors import SpecificationError, unknown

EXAMPLE = 'an estimator or base, such as "kl(k=0.01, base=huber)"'

T = TypeVar("T")


def from_call(
    kind: str,
    text: object,
    choices: Mapping[str, type[T]],
    options: Mapping[str, Any] | None = None,
    also: Iterable[str] = (),
) -> T:
    """One of several dataclasses, from words such as "huber(c=1.5)".

    Args:
        kind: what the choices are, such as "base", for messages.
        text: a choice's name, perhaps with settings.
        choices: the dataclasses by name.
        options: settings given beside the text, which replace those in it.
        also: other words to suggest in place of a misspelt setting.
    """
    words = str(text).strip()
    name = words.partition("(")[0].strip().replace("-", "_").lower()
    if name not in choices:
        raise SpecificationError(unknown(kind, name[:80], choices))
    if words == name and not options:
        return choices[name]()
    fields = list(inspect.signature(choices[name]).parameters)
    try:
        settings = {**read_call(words)[1], **(options or {})}
    except SpecificationError:
        usage = ", ".join(f"{field}=..." for field in fields)
        raise SpecificationError(
            f"Cannot read {words[:80]!r}. Name each setting once, as in {name}({usage})."
        ) from None
    for setting in settings:
        if setting not in fields:
            what = f"setting of the {kind} '{name}' named"
            raise SpecificationError(unknown(what, setting, [*fields, *also]))
    return choices[name](**settings)


def read_call(text: str) -> tuple[str, dict[str, Any]]:
    """The name and its options. The text is parsed, never evaluated."""
    if not (text := text.strip()).replace("-", "_").isidentifier():
        match parse(text, EXAMPLE):
            case ast.Call(ast.Name(name), [], keywords):
                options = {word.arg or "": _value(word.value, text) for word in keywords}
                if len(options) == len(keywords) and "" not in options:
                    return name.lower(), options
        raise SpecificationError(f"Cannot read {text!r} as {EXAMPLE}. Name each option once.")
    return text.replace("-", "_").lower(), {}


def _value(node: ast.expr | None, text: str) -> Any:
    match node:
        case ast.Constant(str() | bool() | None as constant):
            return constant
        case ast.Constant(int() | float() as number) if abs(number) < 1e300:
            return number
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)) if number < 1e300:
            return -number
        case ast.List(items) | ast.Tuple(items):
            return [_value(item, text) for item in items]
        case ast.Dict(keys, items):
            return {str(_value(k, text)): _value(v, text) for k, v in zip(keys, items, strict=True)}
    return node and ast.get_source_segment(text, node)  # a name, a base's own call, or arithmetic
