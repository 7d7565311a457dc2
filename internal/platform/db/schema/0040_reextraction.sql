-- +goose Up

-- The pipeline version that extracted the text, or that last read the file. Empty for rows older than this column.
ALTER TABLE knowledge_texts ADD COLUMN version TEXT NOT NULL DEFAULT '';
ALTER TABLE knowledge_files ADD COLUMN version TEXT NOT NULL DEFAULT '';

-- A second text that the file references: its next one until that is embedded, then its previous one for running turns.
ALTER TABLE knowledge_files ADD COLUMN standby_key TEXT;
-- When the re-extraction job next processes the row, or NULL if it has nothing to do.
ALTER TABLE knowledge_files ADD COLUMN due_at BIGINT;
-- Why the file still has the text of an earlier version.
ALTER TABLE knowledge_files ADD COLUMN reextraction_failure TEXT NOT NULL DEFAULT '';

CREATE INDEX knowledge_files_by_standby ON knowledge_files (standby_key) WHERE standby_key IS NOT NULL;
CREATE INDEX knowledge_files_by_due_at ON knowledge_files (due_at) WHERE due_at IS NOT NULL;
-- A key ends with the file's content hash, which finds its text of any version.
CREATE INDEX knowledge_texts_by_hash ON knowledge_texts (substr(blob_key, length(blob_key) - 63));
