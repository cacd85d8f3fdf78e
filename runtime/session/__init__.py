"""What the runtime's parts learn from a session: its requests, its plan and its progress."""
