"""What runs inside the client (`scripts/`), and how it is registered there (`install/`)."""
