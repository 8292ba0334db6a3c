"""Matches the headings of K probability columns with the classes, whatever stands before or after each name."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import takewhile
from unicodedata import normalize

from .._errors import InputError, Option
from .._read.labels import SYNSET

# The name of a column that probably holds ids.
ID_NAME = re.compile(r"(.*[_ .]|file)?(u?u?id|key|path|file|name|image|url|uri)s?|.*[a-z](?-i:Id|ID)", re.IGNORECASE)
# The first line of a text file of ids or of labels, where that is a heading and not a value.
ID_HEADER = re.compile(r'"?([a-z]+[_ ]|file)?(id|key|path|file|name|image|url|uri)s?"?', re.IGNORECASE)
LABEL_HEADER = re.compile(r'"?(y|([a-z]+[_ ])?(label|class|target|category)(e?s)?)"?|.*[,;\t].*', re.IGNORECASE)


def numbers_in(headings: Sequence[str]) -> list[int] | None:
    """Return the number in each heading, or None unless they differ in nothing else, as `p1` and `p2` do."""
    pieces = [re.split(r"([0-9]+)", heading) for heading in headings]
    if len(headings) < 2 or len(set(map(len, pieces))) > 1:
        return None
    differing = [place for place, same in enumerate(zip(*pieces, strict=True)) if len(set(same)) > 1]
    if len(differing) != 1 or differing[0] % 2 == 0:  # the split puts numbers at the odd places
        return None
    numbers = [int(each[differing[0]]) for each in pieces]
    return numbers if len(set(numbers)) == len(headings) else None


def are_numbered_in_order(headings: Sequence[str]) -> bool:
    """Return whether the headings are numbered from 0 to K - 1 in order, as p0, p1, ... are."""
    if len(headings) == 1:
        return headings[0].endswith("0")
    return numbers_in(headings) == list(range(len(headings)))


def are_numbered(headings: Sequence[str]) -> bool:
    """Return whether the headings number the columns from 0 or from 1, in any order."""
    numbers = numbers_in(headings)
    if numbers is None:
        return False
    first = min(numbers)
    return first in (0, 1) and sorted(numbers) == list(range(first, first + len(headings)))


def by_number(headings: Sequence[str]) -> list[str]:
    """Return headings that number the columns sorted by number, with p2 before p10, and others as they are."""
    numbers = numbers_in(headings)
    if numbers is None or not are_numbered(headings):
        return list(headings)
    return [heading for _, heading in sorted(zip(numbers, headings, strict=True))]


def _loosely(name: object) -> str:
    """Return a name in lower case with underscores. Tools change its case, and put dots or underscores for spaces."""
    return re.sub(r"[\W_]+", "_", normalize("NFC", str(name)).casefold())


def _synset(name: object) -> str:
    """Return the id of an ImageNet class, and any other name as it is."""
    found = SYNSET.fullmatch(str(name))
    return found[1] if found else str(name)


def _affixes(heading: str, name: str) -> Iterator[tuple[str, str]]:
    """Yield what stands before and after the name, for each place where the heading has it."""
    start = heading.find(name)
    while start >= 0:
        yield heading[:start], heading[start + len(name) :]
        start = heading.find(name, start + 1)


def headings_of(names: Sequence[object], headings: Sequence[str]) -> list[str] | None:
    """Return the heading of each class, or None unless just one prefix and suffix make a heading of every name."""
    spellings: tuple[Callable[[object], str], ...] = (str, _loosely, _synset)
    for spell in spellings:
        known = {spell(heading): heading for heading in headings}
        spelt = [spell(name) for name in names]
        if len(set(spelt)) < len(spelt):
            continue
        tried = {affixes for heading in known for affixes in _affixes(heading, max(spelt, key=len))}
        fitting = [(before, after) for before, after in tried if all(before + name + after in known for name in spelt)]
        if len(fitting) == 1 or ("", "") in fitting:
            before, after = min(fitting)
            return [known[before + name + after] for name in spelt]
    return None


def _shared_first_words(loose_headings: Sequence[str]) -> str:
    """Return the words with which all of these headings start. The last word of a heading is never among them."""
    by_place = zip(*(heading.split("_")[:-1] for heading in loose_headings), strict=False)
    shared = takewhile(lambda words: len(set(words)) == 1, by_place)
    return "_".join(words[0] for words in shared)


def in_class_order(headings: Sequence[str], names: Sequence[object]) -> list[str]:
    """Return the headings in the order of the classes.

    They are matched by name if they all name a class, and otherwise by position. Then one that names a class other than
    that of its position is refused.
    """
    if are_numbered_in_order(headings) or len(headings) != len(names):  # a frame's default headings are not its classes
        return list(headings)
    if matched := headings_of(names, headings):
        return matched
    if are_numbered(headings):
        return list(headings)
    loose = [_loosely(heading) for heading in headings]
    prefix = _shared_first_words(loose)
    places = {_loosely(name).strip("_"): place for place, name in enumerate(names) if isinstance(name, str)}
    for place, heading in enumerate(loose):
        named = places.get(heading.removeprefix(prefix).strip("_"), place)
        if named != place and _loosely(names[named]) != _loosely(names[place]):
            raise InputError(
                t"The column {headings[place]!r} is in the place of the class {names[place]!r}, and not all of the "
                t"headings name a class. Pass {Option('class_names')} as the headings spell them."
            )
    return list(headings)


def without_affixes(headings: Sequence[str], labels: Iterable[str]) -> list[str] | None:
    """Return the headings without a prefix and suffix that they all have, so that one becomes a label; or None."""
    for label in labels:
        with_label = [heading for heading in headings if label in heading]
        for heading in sorted(with_label, key=len):
            for before, after in _affixes(heading, label):
                names = [each.removeprefix(before).removesuffix(after) for each in headings]
                if all(names) and [before + name + after for name in names] == list(headings):
                    return names
    return None
