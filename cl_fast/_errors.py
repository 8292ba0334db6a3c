"""The refusal that users see."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from numbers import Integral

LONGEST_MESSAGE = 1500


class InputError(ValueError):
    """Input or settings that cl_fast refuses. The message names the cause."""

    def __init__(self, message: str) -> None:
        super().__init__(shortened(message, LONGEST_MESSAGE))  # it can quote a cell of any length


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ImportError(f"This needs {error.name}. In cl_fast's folder, run: pip install '.[{extra}]'") from error


def shortened(text: str, most: int = 100) -> str:
    """Return a value or a library's message without its middle, if it is too long to be read in ours."""
    return text if len(text) <= most else f"{text[: most * 2 // 3]} ... {text[-(most // 3) :]}"


def listed(items: Iterable[object], most: int = 12) -> str:
    """The first few items, for a message."""
    shown = [shortened(repr(item)) for item in islice(items, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")


def counted(count: int, one: str, many: str) -> str:
    """Return a number with the words that fit it, as in "1 row is" and "2,000 rows are"."""
    return f"{count:,} {one if count == 1 else many}"


def require_choice(option: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{option}={shortened(repr(value))} is not valid. Pass one of {listed(choices, 30)}.")


def require_count(option: str, value: object, least: int, optional: bool = False) -> None:
    if not (optional and value is None) and (not isinstance(value, Integral) or int(value) < least):
        raise InputError(f"{option}={value!r} is not valid. Pass a whole number, {least} or more.")
