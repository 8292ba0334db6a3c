"""Matches the headings of K probability columns with the classes, whatever stands before or after each name."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import takewhile
from unicodedata import normalize

from .._errors import InputError

ID_NAME = re.compile(r"(.*[_ .]|file)?(u?u?id|key|path|file|name|image|url|uri)s?|.*[a-z](?-i:Id|ID)", re.IGNORECASE)


def merely_count(headings: Sequence[str]) -> bool:
    """As p0, p1, ... do."""
    return list(headings) == [f"{headings[0].removesuffix('0')}{index}" for index in range(len(headings))]


def by_number(headings: Sequence[str]) -> list[str]:
    """Headings that count from 0 in their order, with p2 before p10; others as they are."""
    counting = [headings[0].rstrip("0123456789") + str(number) for number in range(len(headings))]
    return counting if set(counting) == set(headings) else list(headings)


def _loosely(name: object) -> str:
    """Tools change the case of a name, and put dots or underscores for its spaces."""
    return re.sub(r"[\W_]+", "_", normalize("NFC", str(name)).casefold())


def _affixes(heading: str, name: str) -> Iterator[tuple[str, str]]:
    """What stands before and after the name, for each place where the heading has it."""
    start = heading.find(name)
    while start >= 0:
        yield heading[:start], heading[start + len(name) :]
        start = heading.find(name, start + 1)


def headings_of(names: Sequence[object], headings: Sequence[str]) -> list[str] | None:
    """The heading of each class, if one prefix and suffix make a heading of every name, and no others do."""
    spellings: tuple[Callable[[object], str], ...] = (str, _loosely)
    for spell in spellings:
        known, spelt = {spell(heading): heading for heading in headings}, [spell(name) for name in names]
        if len(set(spelt)) < len(spelt):
            continue
        tried = {affixes for heading in known for affixes in _affixes(heading, max(spelt, key=len))}
        fitting = [(before, after) for before, after in tried if all(before + name + after in known for name in spelt)]
        if len(fitting) == 1 or ("", "") in fitting:
            before, after = min(fitting)
            return [known[before + name + after] for name in spelt]
    return None


def in_class_order(headings: Sequence[str], names: Sequence[object]) -> list[str]:
    """By name where the headings name the classes, and by position where they name none out of place."""
    if merely_count(headings) or len(headings) != len(names):  # a frame's default headings are not its classes
        return list(headings)
    if matched := headings_of(names, headings):
        return matched
    if merely_count(by_number(headings)):
        return list(headings)
    loose = [_loosely(heading) for heading in headings]
    words = zip(*(heading.split("_")[:-1] for heading in loose), strict=False)
    prefix = "_".join(same[0] for same in takewhile(lambda same: len(set(same)) == 1, words))
    places = {_loosely(name).strip("_"): place for place, name in enumerate(names) if isinstance(name, str)}
    for place, heading in enumerate(loose):
        named = places.get(heading.removeprefix(prefix).strip("_"), place)
        if named != place and _loosely(names[named]) != _loosely(names[place]):
            raise InputError(
                f"The column {headings[place]!r} is in the place of the class {names[place]!r}, and not all of the "
                "headings name a class. Pass class_names as the headings spell them."
            )
    return list(headings)


def names_within(headings: Sequence[str], labels: Iterable[str]) -> list[str] | None:
    """The headings without the prefix and suffix that they all have, and that one of these labels lacks."""
    for label in labels:
        for heading in sorted((heading for heading in headings if label in heading), key=len):
            for before, after in _affixes(heading, label):
                names = [each.removeprefix(before).removesuffix(after) for each in headings]
                if all(names) and [before + name + after for name in names] == list(headings):
                    return names
    return None
