"""Reading the spool and the clients' logs into batches of rows. Nothing here writes the store."""
