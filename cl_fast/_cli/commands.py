"""The commands and their options."""

from contextlib import suppress
from functools import partial
from typing import Any, get_args

import click
import cloup
from cloup import option, option_group

from .. import _cli
from .._errors import InputError
from .._options import MethodName, TaskName
from .._version import __version__
from . import exit_status
from .option_spelling import spell_option

DTYPES = ("float16", "float32", "float64")
WIDTHS = (2, 8, 16, 100)  # a number of classes for each build of the kernels


class Refusal(click.ClickException):
    """An `InputError`, as click reports it."""

    exit_code = exit_status.REFUSED


class Commands(cloup.Group):
    """A group of commands that end with a message and an exit status, in place of a traceback."""

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except InputError as error:
            assert ctx.invoked_subcommand
            running = self.commands[ctx.invoked_subcommand]
            # Other commands advise on how to audit, as `measure` does if there is no spot check.
            spell = partial(spell_option, commands=[running, audit])
            raise Refusal(error.message_with(spell)) from error
        except BrokenPipeError:  # click ends quietly on this one
            raise
        except (OSError, ImportError) as error:
            raise click.ClickException(str(error)) from error
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(exit_status.INTERRUPTED)


@cloup.group(
    cls=Commands, context_settings=cloup.Context.settings(help_option_names=["-h", "--help"], max_content_width=110)
)
@click.version_option(__version__, prog_name="cl-fast")
def main() -> None:
    """Find mislabelled rows by Confident Learning."""


class Rate(click.ParamType):
    """A share below 1, written as 0.05 or as 5%."""

    name = "rate"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> float:
        with suppress(ValueError):
            rate = float(value.removesuffix("%"))
            if value.endswith("%"):
                rate /= 100
            if 0 <= rate < 1:
                return rate
        self.fail(f"{value!r} is not a share below 1. For five percent, pass 0.05 or 5%.")


# The options that several commands share.
_labels = option(
    "--labels",
    multiple=True,
    metavar="PATH",
    help="File, quoted glob, folder or URL; repeat for more. Leave out if the other table holds them.",
)
_label_options = (
    option(
        "--class-names", metavar="FILE", help='The label of each column: one a line, or JSON; or the word "sorted".'
    ),
    option("--label-col", help="Table column with the labels."),
    option("--id-col", help="Table column with the ids."),
    option("--ignore-label", multiple=True, help="Label of unlabelled rows, such as -1 or null; may be repeated."),
    option("--on-invalid", help="Rows of NaN or zeros: raise (default) or skip."),
    option("--n-classes", type=int, help="Number of classes of top-k input or features."),
)
_text_layout = option_group(
    "Layout of the delimited text, where it is not to be guessed",
    option("--delimiter", metavar="CHAR", help='Between the fields; "tab" for a tab.'),
    option("--header/--no-header", default=None, help="Whether the first line names the columns."),
    option("--skip-rows", type=int, metavar="N", help="Lines above the header or the first row."),
    option("--decimal", metavar="CHAR", help="The decimal mark: a point or a comma."),
    option("--escape", metavar="CHAR", help="What comes before a quote within quotes: a quote or a backslash."),
)
_features = option_group(
    "Embeddings, in place of probabilities",
    option("--features", multiple=True, metavar="PATH", help="A linear model is cross-validated on them."),
    option("--features-col", multiple=True, help="Table column with them, a pattern, or repeat for each."),
    option("--fold-by", metavar="COLUMN|PATH", help="A group for each row. No group is split between folds."),
)
_seed = option("--seed", type=int, help="Decides the folds and the spot check (default 0).")
_decisions = option(
    "--decisions", multiple=True, metavar="FILE", help="Verdicts, as the report gives them; may be repeated."
)
ROWS_HELP = "List this many of the worst rows, in place of a mix of a few hundred."
_threads = option("--threads", type=int, help="Default: all cores.")
_images = option(
    "--images",
    type=click.Path(file_okay=False),
    metavar="ROOT",
    help="Show pictures in the report: ids are paths under this folder.",
)
_json = option("--json", "as_json", is_flag=True, help="Print JSON in place of the summary.")
AUDIT_EXAMPLES = """\b
Examples:
  cl-fast audit --labels labels.npy --probs pred_probs.npy --out out --report
  cl-fast audit --labels train.csv --features embeddings.npy --show-col text --csv issues.csv
  cl-fast audit --probs 'scored/*.parquet' --id-col path --fail-above 5%

The exit status is 2 for input that is refused, and 3 for --fail-above.
"""


def _require_no_stray_argument() -> None:
    """Refuse an argument that belongs to no option, as the shell leaves when it expands a glob."""
    if extra := click.get_current_context().args:
        raise InputError(f"{extra[0]} follows no option. Put a glob in quotes, so that the shell does not expand it.")


@main.command(context_settings={"allow_extra_args": True}, epilog=AUDIT_EXAMPLES)
@option_group(
    "Input",
    _labels,
    option("--probs", "pred_probs", multiple=True, metavar="PATH", help="Out-of-sample probabilities, likewise."),
    option("--logits", is_flag=True, help="The values are logits or log-probabilities."),
    option("--ids", multiple=True, metavar="PATH", help="An id for each row, for the result's tables."),
)
@option_group(
    "Output",
    option("--out", metavar="OUT", help="Folder or URL to save the result in."),
    option("--report", is_flag=True, help="Also write OUT/report.html."),
    _json,
    _images,
    option("--report-rows", type=int, metavar="N", help=ROWS_HELP),
    option("--csv", metavar="FILE", help="Write the issues as CSV; - prints them in place of the summary."),
    option("--scores", is_flag=True, help="Also write OUT/scores.npy, with a score for every row."),
    option("--fail-above", type=Rate(), help="Exit with 3 if more than this share is flagged: 0.05 or 5%."),
)
@option_group(
    "Review",
    option(
        "--show-col",
        "--show-cols",
        "show_cols",
        multiple=True,
        metavar="COLUMN",
        help="Table column to show with each row, such as the text; may be repeated.",
    ),
    _decisions,
    option(
        "--spot-check", type=int, metavar="N", help="Draw N rows to review, for `cl-fast measure`. 300 is a good start."
    ),
)
@option_group(
    "Columns and classes",
    option("--probs-col", multiple=True, help="Table column with the probabilities, a pattern, or repeat for each."),
    *_label_options,
    option("--top-classes", multiple=True, metavar="PATH", help="Top-k input: the class of each probability."),
    option("--top-classes-col", help="The same, as a table column or a pattern."),
)
@_text_layout
@_features
@option_group(
    "Several models",
    option("--ensemble", multiple=True, metavar="PATH", help="In place of --probs: repeat for each model's."),
    option("--weight", "weights", multiple=True, type=float, help="Repeat for each --ensemble. Default: equal."),
)
@option_group(
    "Tags, tokens and masks",
    option(
        "--task", type=click.Choice(get_args(TaskName)), metavar="TASK", help=f"One of {', '.join(get_args(TaskName))}."
    ),
    option("--blank-tags", help="What a blank among the tags means: absent or unknown."),
    option("--lengths", metavar="PATH", help="For flat tokens: how many each sentence has."),
    option("--words", metavar="PATH", help="The text of each token."),
    option("--words-col", help="The same, as a table column."),
)
@option_group(
    "What to flag",
    option(
        "--method",
        help="prune_by_noise_rate (default) gives cleanlab's answer; posterior finds the errors better on most data. "
        f"The others are {', '.join(get_args(MethodName)[1:-1])}; the last is the default for masks.",
    ),
    option("--max-score", type=float, help="Flag every row with a score up to this, as `cl-fast measure` suggests."),
    option("--top", type=int, help="Flag at most this many, the worst."),
    option("--threshold", help="mean (default), a percentile, or a .npy file with one for each class."),
    option("--collision", help="Class of a row that is confident in several: argmax (default) or confident."),
    option("--frac-noise", type=float, help="Scale the quotas by this, in (0, 1]."),
    option("--min-examples-per-class", type=int, help="Rows that each class keeps (default 1)."),
    option("--rank-by", help="Score: normalized_margin or self_confidence."),
)
@option("--check-alignment/--no-check-alignment", default=True, help="Refuse labels that agree only by chance.")
@_seed
@_threads
def audit(
    out: str | None,
    report: bool,
    images: str | None,
    as_json: bool,
    csv: str | None,
    report_rows: int | None,
    fail_above: float | None,
    **given: Any,
) -> None:
    """Find the rows that are probably mislabelled."""
    _require_no_stray_argument()
    if fail_above is not None and given["top"] is not None:
        raise InputError("--top limits the flags, so --fail-above could pass any data. Leave one out.")
    outputs = _cli.actions.Outputs(
        out=out, report=report, as_json=as_json, images=images, csv=csv, report_rows=report_rows
    )
    share = _cli.actions.run_audit(outputs, given)
    if fail_above is not None and share > fail_above:
        click.echo(f"{share:.2%} is flagged, which is above {fail_above:.2%}.", err=True)
        click.get_current_context().exit(exit_status.ABOVE_RATE)


@main.command(context_settings={"allow_extra_args": True})
@option_group("Input", _labels, *_label_options)
@_text_layout
@_features
@option("--out", required=True, metavar="FILE", help="The .npy file to write.")
@_seed
@_threads
def probs(out: str, **given: Any) -> None:
    """Write out-of-sample probabilities from features."""
    _require_no_stray_argument()
    click.echo(_cli.actions.run_probs(out, given))


@main.command()
@option("--rows", type=click.IntRange(1000), default=30_000, show_default=True)
@option("--out", metavar="OUT", help="Folder or URL for the result. Default: cl_fast-demo, beside its data.")
@option("--report", is_flag=True, help='Fail if OUT/report.html cannot be written, for lack of the extra "report".')
@_json
def demo(rows: int, out: str | None, report: bool, as_json: bool) -> None:
    """Plant label errors in generated texts, find them, and leave a report to review."""
    click.echo(_cli.actions.run_demo(_cli.actions.Outputs(out, report, as_json), rows))


@main.command()
@click.argument("folder", default="cl_fast-examples")
def examples(folder: str) -> None:
    """Write the small files that the manual's examples use."""
    click.echo(_cli.actions.run_examples(folder))


@main.command()
@click.argument("folder")
@option("--out", metavar="FILE", help="Default: FOLDER/report.html.")
@option("--rows", type=int, metavar="N", help=ROWS_HELP)
@option("--decisions", multiple=True, metavar="FILE", help="Show these verdicts too, and what they measure.")
@_images
def report(folder: str, out: str | None, images: str | None, rows: int | None, decisions: tuple[str, ...]) -> None:
    """Write an HTML report of a saved result, in which to review its rows."""
    click.echo(_cli.actions.run_report(folder, out=out, images=images, rows=rows, decisions=decisions))


@main.command()
@click.argument("folder")
@_decisions
@_json
def measure(folder: str, decisions: tuple[str, ...], as_json: bool) -> None:
    """From the verdicts on a spot check, tell how many labels are wrong. The saved result keeps the figures."""
    click.echo(_cli.actions.run_measure(folder, decisions, as_json))


@main.command(context_settings={"allow_extra_args": True})
@click.argument("folder")
@option("--data", required=True, multiple=True, metavar="PATH", help="The audited table, shards or .npy labels.")
@option("--out", required=True, metavar="OUT", help="A new or empty folder, or a URL.")
@option(
    "--action",
    type=click.Choice(["keep", "drop", "relabel", "annotate"]),
    help="What becomes of flagged rows that have no verdict. Default: keep if there are verdicts, and otherwise drop.",
)
@_decisions
@option("--label-col", help="Default: the column that the audit read.")
@option("--id-col", help="Likewise.")
@option("--ids", multiple=True, metavar="PATH", help="The audit's ids, if the data has no column of them.")
@_text_layout
def clean(folder: str, **given: Any) -> None:
    """Write a cleaned copy of the data, from its saved result."""
    _require_no_stray_argument()
    click.echo(_cli.actions.run_clean(folder, **given))


@main.command()
@click.argument("folder")
@option("--out", metavar="FILE", default="-", help="Default: print them.")
def issues(folder: str, out: str) -> None:
    """Write the issues of a saved result as CSV."""
    _cli.actions.run_issues(folder, out)


@main.command("compile")
@click.option("--dtype", "dtypes", type=click.Choice(DTYPES), multiple=True, default=DTYPES, help="Default: all.")
@click.option("--n-classes", "widths", type=click.IntRange(2), multiple=True, default=WIDTHS, help="Default: any.")
def compile_kernels(dtypes: tuple[str, ...], widths: tuple[int, ...]) -> None:
    """Compile ahead of time, as for a Docker image. Both options can be repeated."""
    _cli.warm_up.warm_up(dtypes, widths)
    click.echo("Compiled. Audits on this kind of CPU now start without compiling.")
