"""The `memory` part: facts from earlier sessions, given to the agent when they fit the prompt."""
