"""cleanlab's names, against cleanlab."""

import pytest

pytest.importorskip("cleanlab", reason="needs the extra 'test'")  # which brings scikit-learn and pandas
