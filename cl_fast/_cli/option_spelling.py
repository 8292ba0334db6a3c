"""How the options that an error names are written on the command line."""

from collections.abc import Sequence

import click

from .._errors import Option


def spell_option(option: Option, commands: Sequence[click.Command]) -> str:
    """Return the option as the flag of the first command that has it. If none has, keep its spelling in Python."""
    for command in commands:
        for parameter in command.params:
            if isinstance(parameter, click.Option) and parameter.name == option.name:
                return _as_flag(option, parameter)
    return str(option)


def _as_flag(option: Option, parameter: click.Option) -> str:
    """Return what to type to give the option its value, or only the flag if the error names no value."""
    flag = parameter.opts[0]
    match option.value:
        case None | True:
            return flag
        case False if parameter.secondary_opts:
            return parameter.secondary_opts[0]
        case False:
            return f"no {flag}"
        case str(text) if not text.isidentifier():
            return f'{flag} "{text}"'
        case range():
            return f"{flag} with a file of those numbers"
        case [*values]:
            return f"{flag} with a file of {' and '.join(map(str, values))}"
        case value:
            return f"{flag} {value}"
