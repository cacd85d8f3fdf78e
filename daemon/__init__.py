"""The one writer: it takes the spool, tails logs, commits and serves the socket."""
