"""What the input is taken to be: the guesses, and the refusals before any row is audited."""
