"""Sound rows, and a way to spoil them."""

from cl_fast._synthetic import planted

LABELS, PROBS, _ = planted(3000, 4)


def changed(array, place, value, dtype=None):
    array = array.astype(dtype or array.dtype)
    array[place] = value
    return array
