"""The session model and the signals computed from it.

`session.py` merges events into calls, requests and compactions. `sections/` declares the signals,
with the help of `analysis/`, and `catalogue.py` lists them. `compute.py` turns a session into the
plain values of `report.py`, which are stored and shown. Nothing here reads a clock: the time is an
argument.
"""
