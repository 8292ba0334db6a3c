"""The commands and their options."""

import re
from collections.abc import Callable
from functools import reduce
from typing import Any, get_args

import click
from click.decorators import FC

from .. import _cli
from .._errors import InputError
from .._options import MethodName, TaskName
from .._version import __version__

DTYPES = ("float16", "float32", "float64")
WIDTHS = (2, 8, 16, 100)  # one for each build of the kernels


class Refusal(click.ClickException):
    exit_code = 2


def _with_flags(message: str) -> str:
    """Advice in the command line's terms."""
    message = re.sub(r"class_names=range\(1, \d+\)", "class_names with a file of those numbers", message)
    message = re.sub(r'task="(\w+)"', r"--task \1", message)
    message = (
        message.replace("pass threshold=", "pass --threshold ")
        .replace("pass features in place of pred_probs", "pass --features in place of --probs")
        .replace("scores=True", "--scores")
        .replace("logits=True", "--logits")
        .replace("check_alignment=False", "--no-check-alignment")
    )
    names = "|".join(
        option.name for option in audit.params if option.name and "_" in option.name and option.name != "pred_probs"
    )
    return re.sub(rf"(?<![^ ])({names})(?=[ ,=]|\.( |$))", lambda found: "--" + found[1].replace("_", "-"), message)


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise Refusal(_with_flags(str(error))) from error
        except BrokenPipeError:
            raise
        except (OSError, ImportError) as error:
            raise click.ClickException(str(error)) from error
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(130)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="cl-fast")
def main() -> None:
    """Find mislabelled rows by Confident Learning."""


_images = click.option(
    "--images",
    type=click.Path(file_okay=False),
    metavar="ROOT",
    help="Show pictures in the report: ids are paths under this folder.",
)


def _together(*options: Callable[[FC], FC]) -> Callable[[FC], FC]:
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)


_outputs = _together(
    click.option("--out", metavar="OUT", help="Folder or URL to save the result in."),
    click.option("--report", is_flag=True, help="Also write OUT/report.html."),
    click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON."),
)
_labels = click.option(
    "--labels",
    multiple=True,
    metavar="PATH",
    help="File, quoted glob or folder; repeat for more. Leave out if the other table holds them.",
)
_features = _together(
    click.option("--features", multiple=True, metavar="PATH", help="Embeddings, on which a model is cross-validated."),
    click.option("--features-col", multiple=True, help="Table column with them, a pattern, or repeat for each."),
    click.option("--fold-by", metavar="COLUMN|PATH", help="A group for each row. No group is split between folds."),
    click.option("--seed", type=int, help="Decides the folds (default 0)."),
)
_reading = _together(
    click.option("--class-names", metavar="FILE", help="The label of each column: one a line, or JSON."),
    click.option("--n-classes", type=int, help="Number of classes of top-k input or features."),
    click.option("--label-col", help="Table column with the labels."),
    click.option("--id-col", help="Table column with the ids."),
    click.option(
        "--ignore-label", multiple=True, help="Label of unlabelled rows, such as -1 or null; may be repeated."
    ),
    click.option("--on-invalid", help="Rows of NaN or zeros: raise (default) or skip."),
    click.option("--threads", type=int, help="Default: all cores."),
)


def _require_no_stray_argument() -> None:
    if extra := click.get_current_context().args:
        raise InputError(f"{extra[0]} follows no option. Put a glob in quotes, so that the shell does not expand it.")


@main.command(context_settings={"allow_extra_args": True})
@_labels
@click.option("--probs", "pred_probs", multiple=True, metavar="PATH", help="Out-of-sample probabilities, likewise.")
@click.option("--ensemble", multiple=True, metavar="PATH", help="In place of --probs: repeat for each model's.")
@click.option("--weight", "weights", multiple=True, type=float, help="Repeat for each --ensemble. Default: equal.")
@click.option("--task", type=click.Choice(get_args(TaskName)), help="What has a label. The first is the default.")
@click.option("--lengths", metavar="PATH", help="For flat tokens: how many each sentence has.")
@click.option("--words", metavar="PATH", help="The text of each token.")
@click.option("--words-col", help="The same, as a table column.")
@_features
@_outputs
@_images
@click.option("--scores", is_flag=True, help="Also write OUT/scores.npy, with a score for every row.")
@click.option(
    "--method", help=f"One of {', '.join(get_args(MethodName))}. Default: the first, or for masks prune_by_count."
)
@click.option("--threshold", help="mean (default), a percentile, or a .npy file with one for each class.")
@click.option("--collision", help="Class of a row that is confident in several: argmax (default) or confident.")
@click.option("--frac-noise", type=float, help="Scale the quotas by this, in (0, 1].")
@click.option("--min-examples-per-class", type=int, help="Rows that each class keeps (default 1).")
@click.option("--top", type=int, help="Flag at most this many, the worst.")
@click.option("--rank-by", help="Score: normalized_margin or self_confidence.")
@click.option("--ids", multiple=True, metavar="PATH", help="An id for each row, for the result's tables.")
@click.option("--probs-col", multiple=True, help="Table column with the probabilities, a pattern, or repeat for each.")
@click.option("--top-classes", multiple=True, metavar="PATH", help="Top-k input: the class of each probability.")
@click.option("--top-classes-col", help="The same, as a table column.")
@click.option("--logits", is_flag=True, help="The values are logits or log-probabilities.")
@click.option("--check-alignment/--no-check-alignment", default=True, help="Refuse labels that agree only by chance.")
@_reading
def audit(out: str | None, report: bool, images: str | None, as_json: bool, **given: Any) -> None:
    """Find the rows that are probably mislabelled."""
    _require_no_stray_argument()
    click.echo(_cli.actions.run_audit(_cli.actions.Outputs(out, report, as_json, images), given))


@main.command(context_settings={"allow_extra_args": True})
@_labels
@_features
@click.option("--out", required=True, metavar="FILE", help="The .npy file to write.")
@_reading
def probs(out: str, **given: Any) -> None:
    """Write out-of-sample probabilities from features."""
    _require_no_stray_argument()
    click.echo(_cli.actions.run_probs(out, given))


@main.command()
@click.option("--rows", type=click.IntRange(1000), default=30_000, show_default=True)
@_outputs
def demo(rows: int, out: str | None, report: bool, as_json: bool) -> None:
    """Plant label errors in generated data, and find them."""
    click.echo(_cli.actions.run_demo(_cli.actions.Outputs(out, report, as_json), rows))


@main.command()
@click.argument("folder")
@click.option("--out", metavar="FILE", help="Default: FOLDER/report.html.")
@_images
def report(folder: str, out: str | None, images: str | None) -> None:
    """Write an HTML report of a saved result."""
    click.echo(_cli.actions.run_report(folder, out, images))


@main.command("compile")
@click.option("--dtype", "dtypes", type=click.Choice(DTYPES), multiple=True, default=DTYPES, help="Default: all.")
@click.option("--n-classes", "widths", type=click.IntRange(2), multiple=True, default=WIDTHS, help="Default: any.")
def compile_kernels(dtypes: tuple[str, ...], widths: tuple[int, ...]) -> None:
    """Compile ahead of time, as for a Docker image. Both options can be repeated."""
    _cli.warm_up.warm_up(dtypes, widths)
    click.echo("Compiled. Audits on this kind of CPU now start without compiling.")
