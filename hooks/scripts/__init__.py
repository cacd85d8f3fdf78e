"""The hooks and the status line. `install` copies them into the state folder, where they run."""
