"""The configuration, plugin profiles and prices, loaded together for readers and signals."""
