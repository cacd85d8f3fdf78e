"""What the client's own rules forbid, so that no tool of ours is a way round them.

It fails closed. A rule on commands, paths or domains is applied to each call. Any other
restriction, and anything that known.py does not list, makes the tools stand down.
"""
