"""Errors name an option as Python spells it, and on the command line as its flag."""

import pytest
from support import cli

from cl_fast._cli.commands import main
from cl_fast._cli.option_spelling import spell_option
from cl_fast._errors import Option


@pytest.mark.parametrize(
    ("option", "in_python", "as_flag"),
    [
        (Option("label_col"), "label_col", "--label-col"),
        (Option("task", "tokens"), 'task="tokens"', "--task tokens"),
        (Option("logits", True), "logits=True", "--logits"),
        (Option("logits", False), "logits=False", "no --logits"),
        (Option("probs_col", "p_*"), 'probs_col="p_*"', '--probs-col "p_*"'),
        (Option("only_in_python", 3), "only_in_python=3", "only_in_python=3"),
    ],
)
def test_spelling(option, in_python, as_flag):
    assert str(option) == in_python
    assert spell_option(option, [main.commands["audit"]]) == as_flag


def test_a_path_that_looks_like_an_option_stays_as_typed(tmp_path):
    path = tmp_path / "class_names.npy"
    assert str(path) in cli("audit", "--labels", path, "--probs", path, code=2).output
