-- +goose Up

-- A session is the observer's job for as long as it has events past its watermark, so a turn enqueues nothing.
ALTER TABLE sessions ADD COLUMN observed_seq BIGINT NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN observer TEXT REFERENCES servers (id) ON DELETE SET NULL;
ALTER TABLE sessions ADD COLUMN observe_failures BIGINT NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN observe_retry_at BIGINT NOT NULL DEFAULT 0;
CREATE INDEX sessions_unobserved ON sessions (updated_at) WHERE last_seq > observed_seq;
CREATE INDEX sessions_observer ON sessions (observer) WHERE observer IS NOT NULL;
