"""Step 2: a description of the input becomes plain blocks of rows. Nothing here guesses."""
