"""A digest that spills to disk gives the same result."""

import errno
import mmap
import os

import numpy as np
import pytest

import cl_fast
from cl_fast._synthetic import planted

LABELS, PROBS, _ = planted(3000, 4)


@pytest.fixture
def result():
    return cl_fast.audit(LABELS, PROBS, class_names=list("abcd"), ids=[f"x{row}" for row in range(3000)])


def test_a_full_scratch_disk_changes_nothing(result, shrink, monkeypatch):
    def full(**_):
        raise OSError(errno.ENOSPC, "No space left on device")

    shrink(700)
    monkeypatch.setattr("tempfile.TemporaryFile", full)
    assert np.array_equal(cl_fast.audit(LABELS, PROBS).mask, result.mask)


def test_a_spill_does_not_rely_on_the_files_position(shrink, monkeypatch):
    """On Windows, CPython's mmap moves it."""
    labels, probs, _ = planted(2000, 4)
    expected = cl_fast.audit(labels, probs).mask
    real_mmap = mmap.mmap

    def as_on_windows(descriptor, *arguments, **options):
        os.lseek(descriptor, 0, os.SEEK_SET)
        return real_mmap(descriptor, *arguments, **options)

    monkeypatch.setattr(mmap, "mmap", as_on_windows)
    shrink(170)
    assert np.array_equal(cl_fast.audit(labels.astype(float), probs).mask, expected)
