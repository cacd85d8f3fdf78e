"""The `digests` part: replace long shell output with what matters, and a handle to the rest."""
