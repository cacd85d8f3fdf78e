"""The signal declarations, a file per section of the catalogue."""
