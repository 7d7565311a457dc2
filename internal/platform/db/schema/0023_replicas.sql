-- +goose Up

-- Its folder may have gone already, and a sweep finishes the deletion.
ALTER TABLE replicas ADD COLUMN deleting BOOLEAN NOT NULL DEFAULT FALSE;
CREATE INDEX replicas_deleting ON replicas (id) WHERE deleting;
