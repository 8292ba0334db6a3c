"""Step 1: infers a schema from what the user passed, and opens the input as a schema says.

Each form of input has two functions. `infer` makes every guess, once. `open_as` guesses nothing, and so gives the
same answer for the whole input and for any partition of it.
"""
