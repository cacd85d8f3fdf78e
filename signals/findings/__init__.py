"""What is worth a look in a session. A healthy session has nothing here."""
