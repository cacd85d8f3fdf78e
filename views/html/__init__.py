"""The report page: one HTML file with no script, which makes no request."""
