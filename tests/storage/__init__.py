"""`load` gives a whole result or a refusal, whatever happened to the save."""
