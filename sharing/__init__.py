"""The allow-list: what `--share`, benchmark folders and team pushes may reveal of a session."""
