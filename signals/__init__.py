"""The session model and the signals computed from it. Pure: even the time is an argument."""
