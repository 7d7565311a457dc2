-- +goose Up

-- The context sizes that administrators have set. The provider may be one from the environment, so it is no foreign key.
CREATE TABLE provider_context_size (
    provider TEXT   NOT NULL,
    model    TEXT   NOT NULL, -- empty for every model that has no row of its own
    tokens   BIGINT NOT NULL,
    PRIMARY KEY (provider, model)
);
