"""Every regular expression of the source, and inputs made to be hard for each."""
