"""What the commands do."""

import json
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np

from .. import _report
from .._audit import audit
from .._csv import Csv
from .._describe.arguments import open_argument
from .._ensemble import Ensemble
from .._errors import InputError, Option
from .._options import Threshold
from .._out_of_sample import out_of_sample_probs
from .._output import spreadsheet
from .._read.locations import Location
from .._result.loading import load, read_result
from .._result.result import Result
from .._review.decisions import read_decisions
from .._storage.names import CSV_FILE, REPORT_FILE
from .._storage.replaceable import require_replaceable
from .._storage.saving import save_measurement
from . import demo
from .terminal import working

STDOUT = "-"
DEMO_OUT = "cl_fast-demo"


class Outputs(NamedTuple):
    """What an audit is to write and print."""

    out: str | None
    report: bool
    as_json: bool
    images: str | None = None
    csv: str | None = None
    report_rows: int | None = None

    def check(self) -> None:
        """Refuse outputs that cannot be written, before the audit, which may be long."""
        if self.report:
            if self.out is None:
                raise InputError("--report needs --out, the folder to write it in.")
            _report.page.require_usable(self.report_rows)
        elif self.report_rows is not None:
            raise InputError("--report-rows needs --report.")
        if self.images and not Path(self.images).expanduser().is_dir():
            raise InputError(f"--images {self.images} is not a folder.")
        if self.csv == STDOUT and self.as_json:
            raise InputError("--csv - and --json would both print. Write the CSV to a file.")
        if self.csv not in (None, STDOUT):
            file = Location.of(str(self.csv))
            spreadsheet.require_writable(file)
            if (
                self.out is not None
                and file.path.rpartition("/")[0] == Location.of(self.out).path
                and not file.path.endswith(f"/{CSV_FILE}")
            ):
                raise InputError(f"In the result's own folder, the CSV must be named {CSV_FILE}.")
        if self.out is not None:
            require_replaceable(Location.of(self.out))


def _audit_and_save(outputs: Outputs, options: dict[str, Any]) -> tuple[Result, str]:
    """Audit, and write the result and its report if they are wanted. Return the result, and the text to print."""
    with working() as progress:
        result = audit(progress=progress, **options)
        text = str(result)
        if outputs.out is None:
            return result, text
        if progress:
            progress("Saving", 0, result.n_issues)
        result.save(outputs.out)
        folder = Location.of(outputs.out)
        text += f"\nSaved in {folder}"
        if outputs.report:
            try:
                _report.page.write(result, folder / REPORT_FILE, outputs.images, outputs.report_rows)
            except InputError as error:
                raise InputError(t"{error} The result is saved: `cl-fast report {folder}` tries again.") from error
            text += f"; open {folder / REPORT_FILE}"
    return result, text


def _threshold(text: str) -> Threshold | str:
    """Return the value of --threshold: the array in a .npy file, a number, or a word."""
    if text.endswith(".npy"):
        column = open_argument(text, "--threshold").column()
        return np.array(column.peek(0, column.shape[0]))
    try:
        return float(text)
    except ValueError:
        return text


def _location(path: str) -> Path | str:
    return path if "://" in path else Path(path)


def _take_layout(options: dict[str, Any]) -> Callable[[str], Csv]:
    """Take the options on the layout of text out of `options`. Return a function that adds them to a path."""
    layout = {name: options.pop(name, None) for name in ("delimiter", "header", "skip_rows", "decimal", "escape")}
    if layout["delimiter"] in ("tab", r"\t"):
        layout["delimiter"] = "\t"
    return partial(Csv, **layout)


def _keywords(given: dict[str, Any]) -> dict[str, Any]:
    """Return the options that were given, as the functions take them."""
    options = {name: value for name, value in given.items() if value not in (None, ())}
    with_layout = _take_layout(options)
    for name in {"labels", "pred_probs", "ensemble", "features", "top_classes"} & set(options):
        options[name] = list(map(with_layout, options[name]))
    for name in {"ids", "decisions"} & set(options):
        options[name] = list(map(_location, options[name]))
    for name in ("probs_col", "features_col"):
        if len(options.get(name, ())) == 1:
            [options[name]] = options[name]
    return {"labels": None, **options}


def _choose_ensemble(options: dict[str, Any]) -> None:
    """Turn the options --ensemble and --weight into `pred_probs`."""
    members = options.pop("ensemble", ())
    weights = options.pop("weights", None)
    if members and {"pred_probs", "features"} & set(options):
        raise InputError("Pass only one of --probs, --ensemble and --features.")
    if weights and not members:
        raise InputError("--weight is for the members of an --ensemble.")
    if members:
        options["pred_probs"] = Ensemble(members, weights)


def run_probs(out: str, given: dict[str, Any]) -> str:
    with working() as progress:
        probs = out_of_sample_probs(out=out, progress=progress, **_keywords(given))
    order = "that of --class-names" if given["class_names"] else "that of the sorted labels"
    return f"Wrote {len(probs):,} rows of {probs.shape[1]:,} probabilities to {out}. The columns' order is {order}."


def run_audit(outputs: Outputs, given: dict[str, Any]) -> float:
    """Audit, write and print. `given` has the options that are `audit`'s own. Return the share that is flagged."""
    options = _keywords(given)
    _choose_ensemble(options)
    if not {"pred_probs", "features", "features_col"} & set(options):
        raise InputError("Pass --probs, --ensemble or --features.")
    if "threshold" in options:
        options["threshold"] = _threshold(options["threshold"])
    if outputs.images and not (outputs.report and {"ids", "id_col"} & set(options)):
        raise InputError("--images needs --report, and the pictures' paths in --ids or --id-col.")
    if options["scores"] and outputs.out is None:
        raise InputError("--scores needs --out, the folder to write them in.")
    outputs.check()
    result, text = _audit_and_save(outputs, options)
    if outputs.csv is not None:
        _write_csv(result, outputs.csv)
    if outputs.csv != STDOUT:
        click.echo(json.dumps(result.summary, indent=2) if outputs.as_json else text)
    return result.n_issues / result.task.n_audited(result)


def _write_csv(result: Result, path: str) -> None:
    if path != STDOUT:
        return result.write_csv(path)
    for piece in spreadsheet.csv_pieces(result.issues):
        click.echo(piece, nl=False)


def run_issues(folder: str, out: str) -> None:
    _write_csv(load(folder), out)


def run_demo(outputs: Outputs, n_rows: int) -> str:
    """Audit generated data. Unless it is told where to save, leave the result and the data in the current folder."""
    keeps_data = outputs.out is None
    can_report = all(map(find_spec, ("jinja2", "matplotlib", "PIL")))
    outputs = outputs._replace(out=outputs.out or DEMO_OUT, report=outputs.report or can_report)
    outputs.check()
    with tempfile.TemporaryDirectory(prefix="cl_fast-demo-") as folder:
        data = Path("" if keeps_data else folder, f"{DEMO_OUT}.parquet")
        is_wrong = demo.write_table(data, n_rows)
        options = {"id_col": "id", "class_names": list(demo.SIGNS), "show_cols": "text", "spot_check": 100}
        result, text = _audit_and_save(outputs, {"labels": data, **options})
    found = int((is_wrong & result.mask).sum())
    planted = int(is_wrong.sum())
    scores = {"planted": planted, "precision": found / result.n_issues, "recall": found / planted}
    if not outputs.report:
        text += "\nFor a report to review, install the extra: pip install '.[report]'"
    if keeps_data:
        text += f"\nThe data is in {data}"
    text += "\nPlanted {planted:,} errors: precision {precision:.1%}, recall {recall:.1%}".format(**scores)
    return json.dumps(result.summary | scores, indent=2) if outputs.as_json else text


def run_examples(folder: str) -> str:
    return f"Wrote {', '.join(demo.write_examples(Path(folder)))} in {folder}. Run the manual's examples there."


def _load(folder: str, keep_rows: bool = False) -> Result:
    return read_result(Location.of(folder), keep_rows)


def run_report(folder: str, out: str | None, images: str | None, rows: int | None, decisions: Sequence[str]) -> str:
    file = Location.of(out) if out else Location.of(folder) / REPORT_FILE
    result = _load(folder, keep_rows=rows is not None)
    lines = read_decisions(list(map(_location, decisions)))
    if lines:
        result.task.require_reviewable(Option("decisions"))
    _report.page.write(result, file, images, rows, lines)
    return f"Open {file}"


def run_measure(folder: str, decisions: Sequence[str], as_json: bool) -> str:
    """Measure, and keep the measurement with the saved result, as `Result.measure` does with one in memory."""
    result = _load(folder)
    measurement = result.measure(list(map(_location, decisions)))
    sample = result.review.spot_check
    assert sample  # or there would be no measurement
    if decisions:
        values = {"measured": measurement.plain, "spot_check": sample.plain}
        try:
            save_measurement(Location.of(folder), result.save_id, values)
        except OSError as error:  # anyone who can read a result can measure it
            click.echo(f"The measurement could not be kept in {folder}: {error}", err=True)
    if as_json:
        return json.dumps(measurement.plain, indent=2)
    estimate = result.summary["estimated_error_rate"]
    lines = [str(measurement), f"The model's own estimate of the error rate was {estimate:.1%}."]
    if sample.unused_note:
        lines.append(f"Note: {sample.unused_note}")
    return "\n".join(lines)


def run_clean(folder: str, data: Sequence[str], ids: Sequence[str], decisions: Sequence[str], **options: Any) -> str:
    from .._cleaning.clean import clean  # it needs pyarrow.parquet and .compute, which are slow to import

    with_layout = _take_layout(options)
    options["ids"] = list(map(_location, ids)) or None
    options["decisions"] = list(map(_location, decisions))
    return str(clean(list(map(with_layout, data)), folder, **options))
