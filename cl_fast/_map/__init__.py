"""Step 5: what each block gives once the cuts are known: flags, issues and scores."""
