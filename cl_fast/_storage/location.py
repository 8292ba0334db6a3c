# ALIAS: this whole file
from .._read.locations import Location, chunks_of
from .writing import SavedFile

__all__ = ["Location", "SavedFile", "chunks_of"]
