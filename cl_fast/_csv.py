"""`Csv`, by which users state the layout of a text file in place of the guesses."""

import os
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from ._errors import InputError, Option, require_choice, require_count


@dataclass(frozen=True)
class Csv(os.PathLike[str]):
    """The path of delimited text, with what is not to be guessed of its layout. It goes wherever that path would.

    Parameters
    ----------
    path : path, glob or URL
        One file, or shards that are all laid out alike.
    delimiter : str
        The character between the fields. A space stands for any run of whitespace.
    header : bool
        Whether the first line names the columns.
    skip_rows : int
        How many lines lie above the header or, without one, above the first row.
    decimal : "." or ","
        The decimal mark of probabilities and features.
    escape : '"' or "\\\\"
        What comes before a quote within a quoted field: another quote, as most tools write it, or Spark's backslash.

    Examples
    --------
    A spreadsheet's export, with a title, semicolons and decimal commas. Its last row is a dog, labelled as a cat.

    >>> lines = ["Pets, scored", "label;cat;dog"] + 10 * ["cat;0,9;0,1", "dog;0,2;0,8"] + ["cat;0,1;0,9"]
    >>> with open("scored.csv", "w") as file:
    ...     print(*lines, sep="\\n", file=file)
    >>> scored = cl_fast.Csv("scored.csv", delimiter=";", header=True, skip_rows=1, decimal=",")
    >>> np.flatnonzero(cl_fast.audit(scored).mask)
    array([20])
    """

    path: str | os.PathLike[str]
    _: KW_ONLY
    delimiter: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    decimal: Literal[".", ","] | None = None
    escape: Literal['"', "\\"] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.path, str | os.PathLike):
            raise InputError(
                f"Csv takes a path or a glob, not {type(self.path).__name__}. Pass a list of one for each."
            )
        delimiter = self.delimiter
        is_character = isinstance(delimiter, str) and len(delimiter.encode()) == 1 and delimiter not in '"\r\n'
        if delimiter is not None and not is_character:
            raise InputError(
                t"{Option('delimiter')}={delimiter!r} is not valid. Pass one ASCII character, such as a comma or a tab."
            )
        if not isinstance(self.header, bool | None):
            raise InputError(
                t"{Option('header')}={self.header!r} is not valid. Pass True or False; {Option('skip_rows')} says "
                t"where it is."
            )
        require_count("skip_rows", self.skip_rows, 0, optional=True)
        if self.decimal is not None:
            require_choice("decimal", self.decimal, (".", ","))
        if self.escape is not None:
            require_choice("escape", self.escape, ('"', "\\"))

    def __fspath__(self) -> str:
        return os.fspath(self.path)


def stated_in(csv: Csv) -> dict[str, str | int | bool]:
    """Return the options that the user has given to a `Csv`, by name."""
    return {name: value for name, value in vars(csv).items() if name != "path" and value is not None}
