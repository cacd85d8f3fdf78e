"""The signal declarations, one file for each section of the catalogue."""
