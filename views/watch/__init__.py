"""The live screen of `watch`, and its stream of JSON lines."""
