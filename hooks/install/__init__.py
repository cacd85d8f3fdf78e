"""Adding our entries to the client's settings and removing them, leaving all else unchanged."""
