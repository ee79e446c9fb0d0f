"""A list of labelled estimators, as `sr.compare` and `sr.Study` take it."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from shrinkreg.errors import ShrinkregError, SpecificationError
from shrinkreg.model.method.calls import read_call
from shrinkreg.model.method.learner import Learner, is_learner
from shrinkreg.model.method.method import (
    OPTIONS,
    Method,
    given_options,
    require_given_once,
    stray_option,
)
from shrinkreg.shrinkage.catalogue import CATALOGUE
from shrinkreg.shrinkage.shrinker import Shrinker


class Fittable(Protocol):
    """Such as a scikit-learn estimator."""

    def fit(self, X: Any, y: Any, /) -> Any: ...


Single: TypeAlias = str | Shrinker | Fittable | Callable[..., Any]
Listed: TypeAlias = Single | Method | tuple[Single, Mapping[str, Any]]
Estimators: TypeAlias = Listed | Iterable[Listed] | Mapping[str, Listed]


@dataclass(frozen=True)
class Entry:
    """One estimator of a list, before the options that the whole list shares are known."""

    label: str
    estimator: str | Shrinker | Method  # a catalogue name, the user's own, or a fit's method
    options: Mapping[str, Any]  # its own, from its string and from beside it
    learner: Learner | None = None  # fitted in place of the estimator, which is then "none"

    def method(self, shared: Mapping[str, Any]) -> Method:
        """With each shared option that the estimator takes and does not set for itself."""
        if isinstance(self.estimator, Method):
            return self.estimator
        common = {word: value for word, value in shared.items() if word in OPTIONS}
        try:
            method = Method.of(self.estimator, self.options, common)
            tuning = {name: shared[name] for name in method.settings if name in shared}
            return Method.of(self.estimator, self.options, common | tuning) if tuning else method
        except ShrinkregError as error:
            raise self.named_in(error) from None

    def named_in(self, error: ShrinkregError) -> ShrinkregError:
        """The same refusal, saying which estimator of the list it is about."""
        return type(error)(f"In the estimator {self.label!r:.60}: {error}")


def read_entries(estimators: Estimators, own: Mapping[str, Shrinker] | None = None) -> list[Entry]:
    """From one estimator, several, or several by label.

    Strings may name the user's `own` estimators, which by default are those that the list holds.
    """
    labelled: list[tuple[str | None, Any]]
    if isinstance(estimators, Mapping):
        labelled = [(str(label), listed) for label, listed in estimators.items()]
    elif isinstance(estimators, Iterable) and not (
        isinstance(estimators, str) or is_pair(estimators) or is_learner(estimators)
    ):
        labelled = [(None, listed) for listed in estimators]
    else:
        labelled = [(None, estimators)]
    if not labelled:
        raise SpecificationError(
            "estimators is an empty list. Name at least one estimator, or leave the list out."
        )
    if own is None:
        own = {item.name.lower(): item for _, item in labelled if isinstance(item, Shrinker)}
    return [_entry(label, listed, own) for label, listed in labelled]


def labelled_methods(entries: Sequence[Entry], options: Mapping[str, Any]) -> dict[str, Method]:
    """The methods under the options that they share. One that is listed twice is taken once."""
    shared = given_options(options)
    methods: dict[str, Method] = {}
    for entry in entries:
        if entry.learner:
            raise SpecificationError(f"'{entry.label}' is not one of shrinkreg's estimators.")
        method = entry.method(shared)
        if not same_method(method, methods.setdefault(entry.label, method)):
            raise _label_clash(entry.label)
    taken = {name for method in methods.values() for name in method.settings}
    for word in shared:
        if word not in OPTIONS and word not in taken:
            first = methods[entries[0].label].estimator if entries else CATALOGUE["none"]
            raise SpecificationError(stray_option(first, word))
    return methods


def require_distinct_labels(entries: Iterable[Entry]) -> None:
    for label, count in Counter(entry.label for entry in entries).items():
        if count > 1:
            raise _label_clash(label)


def same_method(a: Method, b: Method) -> bool:
    """Targets and restrictions may be arrays or tables, so they must be the very same objects."""
    others = vars(a).keys() - {"target", "restrictions"}
    return (
        all(getattr(a, name) == getattr(b, name) for name in others)
        and a.target is b.target
        and a.restrictions is b.restrictions
    )


def is_pair(listed: object) -> bool:
    """Whether this is an estimator with its options, such as ("kl", {"k": 0.5})."""
    return isinstance(listed, tuple | list) and len(listed) == 2 and isinstance(listed[1], Mapping)


def write_call(name: str, options: Mapping[str, Any]) -> str:
    """A label such as "kl(k=0.5, base=huber)"."""
    words = [f"{word}={_name_of(value)}" for word, value in options.items()]
    return f"{name}({', '.join(words)})" if words else name


def _name_of(value: object) -> object:
    """A function's name, a base's label, a rule's name, or else the value itself."""
    for attribute in ("__name__", "label", "name"):
        if isinstance(name := getattr(value, attribute, None), str):
            return name
    return value


def _entry(label: str | None, listed: Any, own: Mapping[str, Shrinker]) -> Entry:
    """Each kind of thing that a list may hold is told apart here, and nowhere else."""
    given, beside = listed if is_pair(listed) else (listed, {})
    if is_learner(given):
        learner = Learner.of(given)
        if strays := " or ".join(word for word in given_options(beside) if word != "base"):
            raise SpecificationError(
                f"'{learner.name}' has its own settings, and takes no {strays}."
            )
        return Entry(label or write_call(learner.name, beside), "none", beside, learner)
    estimator: str | Shrinker | Method
    written: dict[str, Any] = {}
    if isinstance(given, str):
        name, written = read_call(given)
        estimator, typed = own.get(name, name), given.strip()
    elif isinstance(given, Shrinker):
        name = typed = given.name
        # The catalogue's estimators are compared by identity, so they go to workers by name.
        estimator = name if CATALOGUE.get(name) is given else given
    elif isinstance(listed, Method):
        estimator, name, typed = listed, listed.label, listed.label
    else:
        raise SpecificationError(
            'Each estimator must be a name or words such as "kl(k=hkb)", an sr.Estimator, a '
            'pair such as (mine, {"k": 0.5}), a scikit-learn estimator or a function of (X, y), '
            f"not {type(given).__name__}."
        )
    require_given_once(given, written, given_options(beside))
    options = written | given_options(beside)
    if label is None:
        label = write_call(name, options) if beside else typed
    return Entry(label, estimator, options)


def _label_clash(label: str) -> SpecificationError:
    return SpecificationError(
        f"Two estimators are both called '{label}', or one is listed twice. To tell two apart, "
        'give each a label: estimators={"first": ..., "second": ...}.'
    )
