"""Step 3: what is kept of each block, so that later passes need not go back to the input."""
