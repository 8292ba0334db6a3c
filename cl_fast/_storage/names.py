"""The names of the files in a saved result's folder."""

from .drafts import HIDDEN

SUMMARY_FILE = "summary.json"

# The files that a save writes beside the summary.
ISSUES_FILE = "issues.parquet"
MASK_FILE = "mask.npy"
CLASSES_FILE = "classes.parquet"
PAIRS_FILE = "class_pairs.parquet"
SCORES_FILE = "scores.npy"
SCORE_PARTS = "scores.parquet"  # from Spark, whose rows have no order
GROUPS_FILE = "groups.parquet"
PREVIEWS_FILE = "previews.parquet"
SPOT_CHECK_FILE = "spot_check.parquet"
VERDICTS_FILE = "verdicts.parquet"
DISPUTED_FILE = "disputed.parquet"
REVIEW_FILES = (SPOT_CHECK_FILE, VERDICTS_FILE, DISPUTED_FILE)
SMALL_FILES = (CLASSES_FILE, PAIRS_FILE, GROUPS_FILE, PREVIEWS_FILE, *REVIEW_FILES)  # all that a report needs
DATA_FILES = (ISSUES_FILE, MASK_FILE, SCORES_FILE, SCORE_PARTS, *SMALL_FILES)
OPTIONAL_FILES = (SCORES_FILE, SCORE_PARTS, GROUPS_FILE, PREVIEWS_FILE, *REVIEW_FILES)

# The files that are added to a result once it is saved.
MEASUREMENT_FILE = "measurement.json"  # apart, since the result is too large to save again for it
REPORT_FILE = "report.html"
CSV_FILE = "issues.csv"

# What a save uses while it runs.
LOCK_FILE = f"{HIDDEN}lock"
STAGING = f"{HIDDEN}staging-"  # the save's id follows
FORMAT_1_STAGING = f"{HIDDEN}committed"  # holds the summary too, after a kill
