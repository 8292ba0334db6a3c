"""Dask and Spark deal with awkward features as one machine does."""

import numpy as np
import pyarrow as pa
import pytest
from support import lib

import cl_fast
from cl_fast._synthetic import planted_features
from tests.engines.files import saved_in_order

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]


def test_features_with_copies_outliers_and_a_tiny_class(engine, tmp_path, request):
    labels, features, _ = planted_features(1000, 32, 3)
    labels = np.tile(labels, 2)
    labels[:2] = 3
    features = np.vstack([features, features * np.float32(1.00001)])
    features[7] = 1e9
    expected = cl_fast.audit(labels, features=features)
    assert len(expected.input_notes) == 2
    label_path, features_path = saved_in_order(tmp_path, labels, features)
    table = pa.table({"label": labels, "e": list(features)})
    if engine.__name__ == "cl_fast.spark":
        frame = request.getfixturevalue("spark").createDataFrame(table)
    else:
        frame = lib("dask.dataframe").from_pandas(table.to_pandas(types_mapper=lib("pandas").ArrowDtype), 3)
    for result in (engine.audit(label_path, features=features_path), engine.audit(frame, features_col="e")):
        assert result.input_notes == expected.input_notes
        assert abs(result.n_issues - expected.n_issues) <= 2
