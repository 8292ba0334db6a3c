"""Any chunks, scheduler and lost worker give the result of one machine, or its refusal."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
from support import METHODS, python

import cl_fast
from cl_fast import _methods
from tests.engines.dask.shared import LABELS, PROBS, SKEWED, check, cluster

distributed = pytest.importorskip("distributed", reason="needs the extra 'dask'")
dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
pytestmark = pytest.mark.slow

SETTINGS = [*({"method": method} for method in METHODS), {"threshold": 90}, {"top": 100}]


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_arrays_and_files(settings, scheduler, paths):
    check(cl_fast.dask.audit(*paths, **settings), cl_fast.audit(LABELS, PROBS, **settings))
    order = LABELS.argsort(kind="stable")
    labels, probs = da.from_array(LABELS[order], 5000), da.from_array(PROBS[order], (SKEWED, 6))
    check(cl_fast.dask.audit(labels, probs, **settings), cl_fast.audit(LABELS[order], PROBS[order], **settings))


def test_any_chunking(scheduler):
    check(cl_fast.dask.audit(LABELS, da.from_array(PROBS, (1000, 4))), cl_fast.audit(LABELS, PROBS))
    kept = da.from_array(LABELS, 2500) != 2
    result = cl_fast.dask.audit(da.from_array(LABELS, 2500)[kept], da.from_array(PROBS, (2500, 6))[kept])
    check(result, cl_fast.audit(LABELS[LABELS != 2], PROBS[LABELS != 2]))


def test_errors_are_those_of_audit(scheduler):
    probs = PROBS.copy()
    probs[[17, 11_000]] = np.nan
    with pytest.raises(cl_fast.InputError, match=r"2 rows \(17, 11000;"):
        cl_fast.dask.audit(LABELS, da.from_array(probs, (1000, 6)))
    with pytest.raises(cl_fast.InputError, match="lengths differ"):
        cl_fast.dask.audit(LABELS[1:], da.from_array(probs))
    result = cl_fast.dask.audit(LABELS, da.from_array(probs, (1000, 6)), on_invalid="skip")
    check(result, cl_fast.audit(LABELS, probs, on_invalid="skip"))


def test_chunks_that_change_between_passes_are_refused(scheduler):
    probs = da.from_array(PROBS, (4000, 6)).map_blocks(lambda chunk: chunk * np.random.default_rng().uniform(0.9, 1))
    with pytest.raises(cl_fast.InputError, match="differed between"):
        cl_fast.dask.audit(LABELS, probs)


class TestOwnScheduler:
    def test_processes(self, paths):
        from concurrent.futures import ProcessPoolExecutor
        from multiprocessing import get_context

        with ProcessPoolExecutor(2, get_context("spawn")) as pool, dask.config.set(scheduler="processes", pool=pool):
            check(cl_fast.dask.audit(*paths), cl_fast.audit(LABELS, PROBS))
            check(cl_fast.dask.audit(LABELS, da.from_array(PROBS, (5000, 6))), cl_fast.audit(LABELS, PROBS))

    def test_a_killed_worker(self, paths, tmp_path, monkeypatch):
        def die_once(chunk, marker=str(tmp_path / "died")):
            if not os.path.exists(marker):
                Path(marker).touch()
                os._exit(1)
            return chunk

        select, expected = _methods.unlimited, cl_fast.audit(LABELS, PROBS)
        with cluster(processes=True) as local, distributed.Client(local) as client:
            probs = da.from_array(PROBS, (3000, 6)).map_blocks(die_once, meta=PROBS[:0])
            check(cl_fast.dask.audit(LABELS, probs), expected)
            assert (tmp_path / "died").exists()

            def kill_then_select(*arguments, **options):
                client.submit(die_once, 0, str(tmp_path / "died again")).result()
                return select(*arguments, **options)

            monkeypatch.setattr(_methods, "unlimited", kill_then_select)
            check(cl_fast.dask.audit(*paths), expected)
            assert (tmp_path / "died again").exists()


def test_misaligned_input_is_refused_as_on_one_machine(paths):
    labels = np.r_[LABELS[:7000], np.roll(LABELS[7000:], 1)]
    np.save(paths[0], labels)
    with pytest.raises(cl_fast.InputError, match=r"probs3\.npy") as local:
        cl_fast.audit(*paths)
    with pytest.raises(cl_fast.InputError, match=re.escape(str(local.value))):
        cl_fast.dask.audit(*paths)
    with pytest.raises(cl_fast.InputError, match=str(local.value).partition(" roughly")[0]):
        cl_fast.dask.audit(labels, da.from_array(PROBS, (SKEWED, 6)))
    with pytest.raises(cl_fast.InputError, match="Leave out logits"):
        cl_fast.dask.audit(LABELS, da.from_array(PROBS), logits=True)


def test_many_partitions_stay_on_the_default_threads():
    """In a process of its own, where no client is the default."""
    code = """
import dask.array as da, cl_fast, support
labels, probs = support.tied(12_000, 6)
seen = []
noted = da.from_array(probs, (500, 6)).map_blocks(lambda x: seen.append(len(x)) or x, meta=probs[:0])
cl_fast.dask.audit(labels, noted)
print(sum(seen))
"""
    assert int(python("-c", code)) > 2 * 12_000
