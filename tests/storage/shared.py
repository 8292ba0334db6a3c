"""The rows that are saved, and the files of a saved result."""

from support import ROOT

from cl_fast._read.locations import Location
from cl_fast._synthetic import planted

LABELS, PROBS, _ = planted(3000, 4)
FILES = ["class_pairs.parquet", "classes.parquet", "issues.parquet", "mask.npy", "summary.json"]
SAVED = ROOT / "tests" / "saved"


def names_in(target):
    return sorted({info.base_name for info in Location.of(target).contents()} - {".cl_fast-lock"})
