"""An estimator written as one string, such as "jkl(k=sqrt_hkb, base=huber(c=1.5))"."""

import ast
from typing import Any

from shrinkreg.arithmetic import parse
from shrinkreg.errors import SpecificationError

EXAMPLE = 'an estimator or base, such as "kl(k=0.01, base=huber)"'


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
