"""What several signals need worked out, each once per sheet."""
