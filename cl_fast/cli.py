"""The `cl-fast` command."""

import json
import re
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from . import __version__
from .errors import InputError

if TYPE_CHECKING:
    from .results.result import Result

DEMO_CLASSES = ["cat", "lynx", "fox", "wolf", "dog", "horse", "deer", "rabbit", "owl", "crow"]


class Refusal(click.ClickException):
    exit_code = 2


def _with_flags(message: str) -> str:
    """Advice in the command line's terms."""
    message = re.sub(r"class_names=range\(1, \d+\)", "class_names with a file of those numbers", message)
    message = (
        message.replace("pass threshold=", "pass --threshold ")
        .replace("logits=True", "--logits")
        .replace("check_alignment=False", "--no-check-alignment")
    )
    names = "|".join(option.name for option in audit.params if option.name and "_" in option.name)
    return re.sub(rf"(?<![^ ])({names})(?=[ ,=]|\.( |$))", lambda found: "--" + found[1].replace("_", "-"), message)


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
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


def _outputs(command: Any) -> Any:
    for option in (
        click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON."),
        click.option("--report", is_flag=True, help="Also write OUT/report.html."),
        click.option("--out", metavar="OUT", help="Folder or URL to save the result in."),
    ):
        command = option(command)
    return command


def _check_outputs(out: str | None, report: bool) -> None:
    """Before the audit, which may be long."""
    from .results.location import Location
    from .results.storage import require_replaceable

    if report:
        if out is None:
            raise InputError("--report needs --out, the folder to write it in.")
        from .report import page  # noqa: F401
    if out is not None:
        require_replaceable(Location.of(out))


def _run(labels: Any, probs: Any, out: str | None, report: bool, images: Any, **options: Any) -> tuple["Result", str]:
    from .api import audit
    from .results.location import Location
    from .results.storage import REPORT_FILE
    from .terminal import working

    with working() as progress:
        result = audit(labels, probs, progress=progress, **options)
        text = str(result)
        if out is not None:
            if progress:
                progress("Saving", 0, result.n_issues)
            result.save(out)
            folder = Location.of(out)
            text += f"\nSaved in {folder}"
            if report:
                try:
                    _write_report(result, folder / REPORT_FILE, images)
                except InputError as error:
                    advice = f"The result is saved: `cl-fast report {folder}` tries again."
                    raise InputError(f"{error} {advice}") from error
                text += f"; open {folder / REPORT_FILE}"
    return result, text


def _write_report(result: "Result", file: Any, images: str | None) -> None:
    from .report.page import write

    write(result, file, None if images is None else Path(images).expanduser())


def _threshold(text: str) -> Any:
    from .sources.files import NpyPart, expand

    if text.endswith(".npy"):
        part = NpyPart(expand(text)[0])
        return part.read(0, part.shape[0])
    try:
        return float(text)
    except ValueError:
        return text


@main.command(context_settings={"allow_extra_args": True})
@click.option("--labels", multiple=True, metavar="PATH", help="File, quoted glob or folder; repeat for more. "
              "Leave out if the table in --probs holds them.")  # fmt: skip
@click.option("--probs", multiple=True, required=True, metavar="PATH", help="Out-of-sample probabilities, likewise.")
@_outputs
@_images
@click.option("--method", help="prune_by_noise_rate (default), posterior, prune_by_class, both, confident_learning, "
              "predicted_neq_given, low_self_confidence or low_normalized_margin.")  # fmt: skip
@click.option("--threshold", help="mean (default), a percentile, or a .npy file with one for each class.")
@click.option("--collision", help="Class of a row that is confident in several: argmax (default) or confident.")
@click.option("--frac-noise", type=float, help="Scale the quotas by this, in (0, 1].")
@click.option("--min-examples-per-class", type=int, help="Rows that each class keeps (default 1).")
@click.option("--top", type=int, help="Flag at most this many, the worst.")
@click.option("--rank-by", help="Score: normalized_margin or self_confidence.")
@click.option("--class-names", metavar="FILE", help="The label of each column: one a line, or JSON.")
@click.option("--ids", multiple=True, metavar="PATH", help="An id for each row, for the result's tables.")
@click.option("--label-col", help="Table column with the labels.")
@click.option("--probs-col", multiple=True, help="Table column with the probabilities, a pattern, or repeat for each.")
@click.option("--id-col", help="Table column with the ids.")
@click.option("--top-classes", multiple=True, metavar="PATH", help="Top-k input: the class of each probability.")
@click.option("--top-classes-col", help="The same, as a table column.")
@click.option("--n-classes", type=int, help="Number of classes of top-k input.")
@click.option("--logits", is_flag=True, help="The values are logits or log-probabilities.")
@click.option("--ignore-label", multiple=True, help="Label of unlabelled rows, such as -1 or null; may be repeated.")
@click.option("--on-invalid", help="Rows of NaN or zeros: raise (default) or skip.")
@click.option("--check-alignment/--no-check-alignment", default=True, help="Refuse labels that agree only by chance.")
@click.option("--threads", type=int, help="Default: all cores.")
def audit(out: str | None, report: bool, images: str | None, as_json: bool, **given: Any) -> None:
    """Find the rows that are probably mislabelled."""
    if extra := click.get_current_context().args:
        raise InputError(f"{extra[0]} follows no option. Put a glob in quotes, so that the shell does not expand it.")
    options = {name: value for name, value in given.items() if value not in (None, ())}
    for name in ("labels", "probs", "ids", "top_classes"):
        if name in options:
            options[name] = [Path(path) if "://" not in path else path for path in options[name]]
    if len(options.get("probs_col", ())) == 1:
        [options["probs_col"]] = options["probs_col"]
    if "threshold" in options:
        options["threshold"] = _threshold(options["threshold"])
    if images and not (report and {"ids", "id_col"} & set(options)):
        raise InputError("--images needs --report, and the pictures' paths in --ids or --id-col.")
    if images and not Path(images).expanduser().is_dir():
        raise InputError(f"--images {images} is not a folder.")
    _check_outputs(out, report)
    result, text = _run(options.pop("labels", None), options.pop("probs"), out, report, images, **options)
    click.echo(json.dumps(result.summary, indent=2) if as_json else text)


@main.command()
@click.option("--rows", type=click.IntRange(1000), default=30_000, show_default=True)
@_outputs
def demo(rows: int, out: str | None, report: bool, as_json: bool) -> None:
    """Plant label errors in generated data, and find them."""
    import numpy as np

    from .synthetic import write_planted

    _check_outputs(out, report)
    with tempfile.TemporaryDirectory(prefix="cl_fast-demo-") as folder:
        labels, probs, truth = write_planted(Path(folder), rows, len(DEMO_CLASSES))
        result, text = _run(labels, probs, out, report, None, class_names=DEMO_CLASSES)
        wrong = np.load(labels) != np.load(truth)
    found, planted = int((wrong & result.mask).sum()), int(wrong.sum())
    scores = {"planted": planted, "precision": found / result.n_issues, "recall": found / planted}
    text += "\nPlanted {planted:,} errors: precision {precision:.1%}, recall {recall:.1%}".format(**scores)
    click.echo(json.dumps(result.summary | scores, indent=2) if as_json else text)


@main.command()
@click.argument("folder")
@click.option("--out", metavar="FILE", help="Default: FOLDER/report.html.")
@_images
def report(folder: str, out: str | None, images: str | None) -> None:
    """Write an HTML report of a saved result."""
    from .results.loading import read_result
    from .results.location import Location
    from .results.storage import REPORT_FILE

    file = Location.of(out) if out else Location.of(folder) / REPORT_FILE
    _write_report(read_result(Location.of(folder), keep_rows=False), file, images)
    click.echo(f"Open {file}")
