"""The input of tags, tokens and masks."""
