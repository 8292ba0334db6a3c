"""Tags, tokens and pixels become flat rows with one label each, in groups."""
