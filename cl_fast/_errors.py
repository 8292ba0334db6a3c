"""The error for input that is refused, and the pieces that its messages are made of."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from numbers import Integral
from string.templatelib import Template, convert
from typing import NamedTuple

LONGEST_MESSAGE = 1500


class Option(NamedTuple):
    """An option that a message names, and perhaps the value to pass. The command line shows it as its flag."""

    name: str
    value: object = None
    of_csv: bool = False  # whether `Csv` takes it, and not the function itself

    def __str__(self) -> str:
        if self.value is None:
            text = self.name
        elif isinstance(self.value, str):
            text = f'{self.name}="{self.value}"'
        else:
            text = f"{self.name}={self.value!r}"
        return f"Csv(path, {text})" if self.of_csv else text


type Message = str | Template


class InputError(ValueError):
    """Input or settings that cl_fast refuses. The message names the cause.

    Examples
    --------
    >>> cl_fast.audit([0, 1], [[0.9, 0.1], [0.2, 0.8]], top=-1)
    Traceback (most recent call last):
    cl_fast._errors.InputError: top=-1 is not valid. Pass a whole number, 0 or more.
    """

    def __init__(self, message: Message) -> None:
        """A message that names options is a template string, with an `Option` for each."""
        self._pieces = list(_pieces_of(message))
        super().__init__(self.message_with(str))

    def message_with(self, spell: Callable[[Option], str]) -> str:
        """Return the message, with each option as `spell` writes it."""
        text = "".join(spell(piece) if isinstance(piece, Option) else piece for piece in self._pieces)
        return shortened(text, LONGEST_MESSAGE)  # it can quote a cell of any length


def _pieces_of(message: Message) -> Iterator[str | Option]:
    """Yield the text and the options of a message, with those of the templates and errors within it."""
    for item in [message] if isinstance(message, str) else message:
        if isinstance(item, str):
            yield item
        elif isinstance(item.value, Option):
            yield item.value
        elif isinstance(item.value, Template):
            yield from _pieces_of(item.value)
        elif isinstance(item.value, InputError):
            yield from item.value._pieces
        else:
            yield format(convert(item.value, item.conversion), item.format_spec)


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn the failed import of a library into advice on the extra that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ImportError(f"This needs {error.name}. In cl_fast's folder, run: pip install '.[{extra}]'") from error


def shortened(text: str, most: int = 100) -> str:
    """Return a value or a library's message without its middle, if it is too long to be read in ours."""
    if len(text) <= most:
        return text
    return f"{text[: most * 2 // 3]} ... {text[-(most // 3) :]}"


def listed(items: Iterable[object], most: int = 12) -> str:
    """Return the first few items as Python spells them, with commas between."""
    shown = [shortened(repr(item)) for item in islice(items, most + 1)]
    if len(shown) > most:
        shown[-1] = "..."
    return ", ".join(shown)


def printable(value: object) -> str:
    """Return a name as text, or quoted if it has control characters, which would act on a terminal."""
    return str(value) if str(value).isprintable() else repr(value)


def counted(count: int, one: str, many: str) -> str:
    """Return a number with the words that fit it, as in "1 row is" and "2,000 rows are"."""
    return f"{count:,} {one if count == 1 else many}"


def require_choice(option: str, value: object, choices: Collection[str]) -> None:
    """Refuse an option's value unless it is one of the choices."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(t"{Option(option)}={shortened(repr(value))} is not valid. Pass one of {listed(choices, 30)}.")


def require_count(option: str, value: object, least: int, optional: bool = False) -> None:
    """Refuse an option's value unless it is a whole number of `least` or more. An `optional` one may be None."""
    if optional and value is None:
        return
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(t"{Option(option)}={value!r} is not valid. Pass a whole number, {least} or more.")
