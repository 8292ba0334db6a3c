"""Matches the headings of K probability columns with the classes, whatever stands before or after each name."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import takewhile
from unicodedata import normalize

from .._errors import InputError
from .._read.labels import SYNSET

ID_NAME = re.compile(r"(.*[_ .]|file)?(u?u?id|key|path|file|name|image|url|uri)s?|.*[a-z](?-i:Id|ID)", re.IGNORECASE)
ID_HEADER = re.compile(r'"?([a-z]+[_ ]|file)?(id|key|path|file|name|image|url|uri)s?"?', re.IGNORECASE)
LABEL_HEADER = re.compile(r'"?(y|([a-z]+[_ ])?(label|class|target|category)(e?s)?)"?|.*[,;\t].*', re.IGNORECASE)


def numbers_in(headings: Sequence[str]) -> list[int] | None:
    """The number in each heading, if they differ in nothing else, as `p1` and `p2` or `0_prob` and `1_prob` do."""
    pieces = [re.split(r"([0-9]+)", heading) for heading in headings]
    if len(headings) < 2 or len(set(map(len, pieces))) > 1:
        return None
    differing = [place for place, same in enumerate(zip(*pieces, strict=True)) if len(set(same)) > 1]
    numbers = [int(each[differing[0]]) for each in pieces] if len(differing) == 1 and differing[0] % 2 else []
    return numbers if len(set(numbers)) == len(headings) else None


def merely_count(headings: Sequence[str]) -> bool:
    """As p0, p1, ... do."""
    return numbers_in(headings) == list(range(len(headings))) or (len(headings) == 1 and headings[0].endswith("0"))


def count_columns(headings: Sequence[str]) -> bool:
    """From 0 or from 1, in any order."""
    numbers = sorted(numbers_in(headings) or [-1])
    return numbers[0] in (0, 1) and numbers == list(range(numbers[0], numbers[0] + len(headings)))


def by_number(headings: Sequence[str]) -> list[str]:
    """Headings that count the columns in their order, with p2 before p10; others as they are."""
    if not count_columns(headings):
        return list(headings)
    return [heading for _, heading in sorted(zip(numbers_in(headings) or (), headings, strict=True))]


def _loosely(name: object) -> str:
    """Tools change the case of a name, and put dots or underscores for its spaces."""
    return re.sub(r"[\W_]+", "_", normalize("NFC", str(name)).casefold())


def _synset(name: object) -> str:
    found = SYNSET.fullmatch(str(name))
    return found[1] if found else str(name)


def _affixes(heading: str, name: str) -> Iterator[tuple[str, str]]:
    """What stands before and after the name, for each place where the heading has it."""
    start = heading.find(name)
    while start >= 0:
        yield heading[:start], heading[start + len(name) :]
        start = heading.find(name, start + 1)


def headings_of(names: Sequence[object], headings: Sequence[str]) -> list[str] | None:
    """The heading of each class, if one prefix and suffix make a heading of every name, and no others do."""
    spellings: tuple[Callable[[object], str], ...] = (str, _loosely, _synset)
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
    if count_columns(headings):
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
