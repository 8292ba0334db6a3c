"""People's decisions, and what they measure."""
