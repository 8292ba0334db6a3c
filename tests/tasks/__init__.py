"""Labels of rows, tags, tokens and pixels."""
