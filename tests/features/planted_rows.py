"""Features with some wrong labels."""

from cl_fast._synthetic import planted_features

LABELS, FEATURES, TRUTH = planted_features(3000, 16, 4)
