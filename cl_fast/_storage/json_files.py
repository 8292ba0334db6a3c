"""Reads and writes a saved result's summary and measurement, which are JSON files with a checksum."""

import json
from collections.abc import Mapping

import xxhash

from .._read.locations import Location
from .drafts import replace_file
from .names import FORMAT_1_STAGING, MEASUREMENT_FILE, STAGING, SUMMARY_FILE

FORMAT = "cl_fast result"
FORMAT_VERSION = 3
READ_ATTEMPTS = 5  # in a store


def checksum_of(values: Mapping[str, object]) -> str:
    """Return the checksum of a summary or a measurement, leaving out the one that it holds."""
    rest = {key: value for key, value in values.items() if key != "checksum"}
    return xxhash.xxh3_64_hexdigest(json.dumps(rest, sort_keys=True).encode())


def write_json(file: Location, values: Mapping[str, object]) -> None:
    """Replace a file with these values, between the format's name and their checksum."""
    saved = {"format": FORMAT, **values}
    saved["checksum"] = checksum_of(saved)
    replace_file(file, json.dumps(saved, indent=1).encode())


def read_json(file: Location) -> dict[str, object] | None:
    """Return the values in a JSON file of cl_fast's, or None if the file is missing or is anything else."""
    # A store is asked for a file's size and then for its bytes, so one that is replaced in between comes cut short.
    n_attempts = READ_ATTEMPTS if file.store else 1
    for _ in range(n_attempts):
        try:
            values = json.loads(file.read())
        except ValueError:
            continue
        except FileNotFoundError, NotADirectoryError, IsADirectoryError:
            return None
        is_ours = isinstance(values, dict) and values.get("format") == FORMAT
        return values if is_ours else None
    return None


def read_summary(folder: Location) -> dict[str, object] | None:
    """Return the summary of the result in a folder, or None if it has none."""
    summary = read_json(folder / SUMMARY_FILE)
    if summary is None or summary.get("format_version") == 1:
        # A save in format 1 that was killed can have left a later summary.
        return read_json(folder / FORMAT_1_STAGING / SUMMARY_FILE) or summary
    return summary


def read_measurement(folder: Location, summary: Mapping[str, object]) -> dict[str, object] | None:
    """Return the measurement that was added to the result with this summary, if there is one."""
    saved = read_json(folder / MEASUREMENT_FILE)
    if saved and saved.get("save_id") == summary.get("save_id"):
        return saved
    return None


def staging_of(summary: Mapping[str, object]) -> str:
    """Return the name of the staging folder that the files of this summary were written in."""
    return f"{STAGING}{summary['save_id']}" if "save_id" in summary else FORMAT_1_STAGING
