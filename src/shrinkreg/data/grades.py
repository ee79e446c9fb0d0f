"""The order of a response's levels, where that is known. It is never guessed from their words."""

import re

from shrinkreg.data.frames import Frame
from shrinkreg.data.plan import Plan
from shrinkreg.errors import DataError, SpecificationError, listing

NUMBERED = re.compile(r"[(\[]?([-+]?\d+(?:\.\d+)?)(?:$|[.:)\]=]?\s|[.:)\]=_-](?!\d))")  # "1 - poor"
MOST_SHOWN = 7


def in_order(plan: Plan, frame: Frame, seen: tuple[str, ...]) -> tuple[str, ...] | None:
    """The levels `seen`, from the lowest up, as the formula lists them, as the column declares
    them, or as they are numbered."""
    name = plan.response
    if not isinstance(name, str):
        return None
    if plan.order is None and (plan.event is not None or len(seen) < 3):
        return None
    if plan.event is not None:
        raise SpecificationError("ordered() gives the order of the levels, so leave out event=.")
    order = plan.order or (frame[name].levels if frame[name].ranked else _by_number(seen))
    if not order:
        if plan.order is None:
            return None
        raise DataError(f"The levels of '{name}' have no known order.{how_to_order(name, seen)}")
    if len(set(order)) < len(order):
        raise SpecificationError(f"A level of '{name}' is listed twice in ordered().")
    if others := [level for level in seen if level not in order]:
        raise DataError(
            f"The response '{name}' has {listing(others)}, which its order does not list: "
            f"{listing(order)}. List every level in ordered(), or drop those rows."
        )
    return tuple(level for level in order if level in seen)


def how_to_order(name: str, levels: tuple[str, ...]) -> str:
    """A further sentence, for a refusal."""
    if len(levels) < 2:
        return ""
    column = name if name.isidentifier() else f"`{name}`"
    shown = ", ".join(map(repr, levels)) if len(levels) <= MOST_SHOWN else "'lowest', ..."
    return (
        ' If they are ordered, use base="ordinal", and list them in the formula from the lowest to '
        f"the highest, by rearranging ordered({column}, {shown}) ~ ..."
    )


def _by_number(levels: tuple[str, ...]) -> tuple[str, ...]:
    numbered = {float(found[1]): level for level in levels if (found := NUMBERED.match(level))}
    return tuple(numbered[at] for at in sorted(numbered)) if len(numbered) == len(levels) else ()
