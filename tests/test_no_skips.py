"""The rule in conftest.py that nothing may skip in CI."""

import pytest
from support import python

pytestmark = pytest.mark.slow
CASES = {
    "an expected failure": ("@pytest.mark.xfail(strict=True)\ndef test(): assert False", "OK"),
    "an unexpected pass": ("@pytest.mark.xfail(strict=True)\ndef test(): pass", "TESTS_FAILED"),
    "a skip": ("def test(): pytest.skip()", "TESTS_FAILED"),
    "a skip in an expected failure": ("@pytest.mark.xfail(strict=True)\ndef test(): pytest.skip()", "TESTS_FAILED"),
    "an expected failure that is not run": ("@pytest.mark.xfail(run=False)\ndef test(): pass", "TESTS_FAILED"),
    "a skipped file": ("pytest.skip(allow_module_level=True)", "INTERRUPTED"),
}


@pytest.mark.parametrize("case", CASES)
def test_only_an_expected_failure_that_ran_is_let_through(case, tmp_path):
    source, outcome = CASES[case]
    (tmp_path / "test_case.py").write_text(f"import pytest\n{source}\n")
    code = "import pytest; print(pytest.main(['-p', 'tests.conftest']).name)"
    printed = python("-c", code, cwd=tmp_path, CL_FAST_NO_SKIPS="1", PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    assert printed.splitlines()[-1] == outcome
