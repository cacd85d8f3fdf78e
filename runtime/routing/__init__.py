"""The `routing` part: tips, redirects and blocks by rules. It never rewrites or approves calls."""
