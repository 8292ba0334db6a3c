"""Names that cleanlab keeps under `experimental`."""

from . import label_issues_batched

__all__ = ["label_issues_batched"]
