-- +goose Up
-- The column holds drive.Fingerprint. A stored modification time matches none, so each document is hashed once, and its
-- text and vectors are found by that hash.
ALTER TABLE knowledge_files RENAME COLUMN mtime_ns TO fingerprint;

-- Schedules one copy step for each following replica, which deletes the files that revisions now exclude.
UPDATE replicas SET copying = applied WHERE phase = 'following' AND copying IS NULL;
