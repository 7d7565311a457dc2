-- +goose Up

-- What an unfinished training job has done, so that neither a cap nor a restart makes it pay for a step twice.
CREATE TABLE training_steps (
    training_id TEXT NOT NULL REFERENCES trainings (id) ON DELETE CASCADE,
    digest      TEXT NOT NULL,     -- of what the step was given
    content     TEXT NOT NULL,     -- a URL's text, or the notes on a piece
    too_long    BOOLEAN NOT NULL,  -- the piece has to be cut smaller
    PRIMARY KEY (training_id, digest)
);
