"""`watch`: the live screen, and the same changes as lines of JSON."""
