"""The allow-list: what `--share`, benchmark folders and team pushes may reveal of a session.

Shared values are built, never scrubbed: each field is copied here by name, so a field that is added
elsewhere stays private. Likewise a signal or a finding is private unless declared `shared`.
"""
