-- +goose Up

-- One row for each blob of extracted text that may exist. It is written before the blob and deleted after it.
CREATE TABLE knowledge_texts (
    blob_key TEXT PRIMARY KEY,
    -- One anchor that uses the text. When it lets go or is erased this becomes NULL, which is all that a sweep looks for.
    holder   TEXT REFERENCES anchors (id) ON DELETE SET NULL,
    pages    BIGINT NOT NULL DEFAULT 0, -- 0 until the blob is stored
    sections BIGINT NOT NULL DEFAULT 0, -- entries in its outline
    english  BOOLEAN NOT NULL DEFAULT FALSE,
    notes    TEXT NOT NULL DEFAULT ''   -- one sentence a line
);
CREATE INDEX knowledge_texts_by_holder ON knowledge_texts (holder);

-- One row for each blob of vectors that may exist, or is owed. It is written before the blob and deleted after it.
CREATE TABLE knowledge_vectors (
    text_key TEXT NOT NULL REFERENCES knowledge_texts (blob_key) ON DELETE CASCADE,
    embedder TEXT NOT NULL,    -- a hash of the model's identity; the blob's key is text_key+embedder
    complete BOOLEAN NOT NULL, -- whether every chunk has its vector
    PRIMARY KEY (text_key, embedder)
);

-- What came of each file under knowledge/, while it keeps this size and modification time.
CREATE TABLE knowledge_files (
    anchor_id TEXT NOT NULL REFERENCES anchors (id) ON DELETE CASCADE,
    name      TEXT NOT NULL,
    size      BIGINT NOT NULL,
    mtime_ns  BIGINT NOT NULL,
    pipeline  TEXT NOT NULL,                              -- the key prefix: workspace and versions
    blob_key  TEXT REFERENCES knowledge_texts (blob_key), -- NULL if the file failed
    failure   TEXT NOT NULL,
    setbacks  BIGINT NOT NULL, -- failures in a row that were not the file's fault; 0 if it is not to be tried again
    tried_at  BIGINT NOT NULL,
    PRIMARY KEY (anchor_id, name)
);
CREATE INDEX knowledge_files_by_blob ON knowledge_files (blob_key);
