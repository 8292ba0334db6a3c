"""How kernels are compiled. Only this folder knows Numba's internals."""
