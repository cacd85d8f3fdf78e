"""Apply the client's own permission rules, so that none of our tools is a way round them.

It fails closed. A *rule* on commands, paths or domains is applied to each call. Any other
restriction, and anything that known.py does not list, is a *limit*: it blocks our tools for that
kind of work altogether. `policy` gathers both, and `checker` answers for a call.
"""
