"""The tools that the runtime offers the agent, apart from the protocol that carries them."""
