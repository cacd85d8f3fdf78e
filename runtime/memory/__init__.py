"""Memory: facts from earlier sessions, told when they fit the prompt."""
