"""Files for the workers to open."""

import numpy as np


def saved_in_order(folder, *arrays):
    paths = [str(folder / f"{index}.npy") for index in range(len(arrays))]
    for path, array in zip(paths, arrays, strict=True):
        np.save(path, array)
    return paths
