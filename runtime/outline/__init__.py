"""What a file defines and imports. A new language is a row of `languages.toml` and a query."""
