-- +goose Up

-- absent_agents also holds the registration of an agent that an editor unregistered. This is its apps, as a JSON array.
ALTER TABLE absent_agents ADD COLUMN apps TEXT NOT NULL DEFAULT '[]';
