"""Numba loops over plain arrays. docs/development.md has the rules for them, and the terms.

What most kernels have in common:

- One that starts with `thread, n_threads` is run by `Kernel.across`, and does that thread's share of the work. The
  first axis of an array that it indexes by `thread` keeps the threads' results apart.
- One that takes `cursor, buffers` gathers records, and can be resumed when its buffer is full. See `entries.py`.
- One that takes `hint` is compiled anew for each length of that tuple. See `scan.width_hint`.
- Hot loops avoid branches that depend on the data, as those are mispredicted. So they join conditions with `&` and `|`,
  add and multiply by booleans, and choose with `simd.pick`. To append a record only sometimes, they always write it and
  then advance by a boolean. Do not turn these into `if` statements.
- An index is wrapped in `unsigned` to spare Numba's test for a negative one.
- Helpers return plain tuples, which are unpacked at once.
"""
