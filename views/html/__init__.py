"""HTML reports. Each is one file with no script, which makes no network request."""
