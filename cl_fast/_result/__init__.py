"""The result of an audit: its tables, its summary, and its loading from a folder."""
