-- The index holds words that weaker rules of redaction let through. It is built again when needed.
DELETE FROM tree_files;
DELETE FROM versions;
INSERT INTO chunk_words (chunk_words) VALUES ('rebuild');
