"""Step 1: what the user passed becomes a frozen description. All guessing about the input is here."""
