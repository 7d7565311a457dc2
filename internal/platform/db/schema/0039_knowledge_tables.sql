-- +goose Up
-- The JSON schemas of the text's tables, or '' if it has none. Their SQLite database may exist as the blob blob_key.sqlite.
ALTER TABLE knowledge_texts ADD COLUMN table_schemas TEXT NOT NULL DEFAULT '';
