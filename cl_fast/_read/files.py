# ALIAS: this whole file
from .locations import Location, is_url, without_secrets

File = Location
file_at = Location.as_given
__all__ = ["File", "file_at", "is_url", "without_secrets"]
