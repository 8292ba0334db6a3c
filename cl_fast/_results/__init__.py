"""What an audit returns: its tables, its summary and its saved form."""
