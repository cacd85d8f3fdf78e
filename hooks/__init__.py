"""The script that runs inside the client, and its registration in the client's settings."""
