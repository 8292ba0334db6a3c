"""Tells which kind of array or table a user has passed, without importing a library that the user has not."""

import sys


def is_a(value: object, module: str, name: str) -> bool:
    """Return whether a value is an instance of the class `name` of a module. If that is not imported, it cannot be."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_pandas(value: object) -> bool:
    """Return whether a value is a DataFrame or a Series of pandas, or of a library that copies its interface."""
    return hasattr(value, "iloc")


def is_data_frame(value: object) -> bool:
    """Return whether a value is a table with named columns, of any library."""
    return hasattr(value, "columns")


def is_dask_table(value: object) -> bool:
    """Return whether a value is a DataFrame or a Series of Dask."""
    return hasattr(value, "to_dask_array")


def is_arrow_array(value: object) -> bool:
    """Return whether a value is an Arrow array, chunked or not."""
    return hasattr(value, "null_count")


def is_scipy_sparse(value: object) -> bool:
    """Return whether a value is a sparse matrix of SciPy, in any of its formats."""
    return hasattr(value, "tocsr")


def is_csr(value: object) -> bool:
    """Return whether a value holds sparse rows as a CSR matrix does: it is one of SciPy's, or a `SparsePiece`."""
    return hasattr(value, "indptr")


def is_nan(value: object) -> bool:
    """Return whether a value of any type is NaN or NaT, which alone differ from themselves."""
    return bool(value != value)


def is_missing(value: object) -> bool:
    """Return whether a value is None, NaN or NaT."""
    return value is None or is_nan(value)
