"""A way to write rows as a text file."""

import pytest


@pytest.fixture
def write(tmp_path):
    def write(rows, header=None, name="a.csv", delimiter=","):
        lines = [delimiter.join(map(str, row)) for row in rows]
        (tmp_path / name).write_text("\n".join([header, *lines] if header else lines) + "\n")
        return tmp_path / name

    return write
