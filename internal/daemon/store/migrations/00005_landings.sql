-- A landing that was asked for is part of its task's record. This finds the few that are under way.

-- +goose Up
ALTER TABLE tasks ADD COLUMN landing BOOLEAN NOT NULL DEFAULT FALSE;
CREATE INDEX tasks_landing ON tasks (id) WHERE landing;

-- The tasks that have failed, or are on a branch, and wait for a person.
ALTER TABLE tasks ADD COLUMN unsettled BOOLEAN NOT NULL DEFAULT FALSE;
CREATE INDEX tasks_unsettled ON tasks (id) WHERE unsettled;

-- Names, titles, prompts and answers in lower case. A search reads these, and none of the JSON around them.
CREATE TABLE search_texts (
    task_id TEXT NOT NULL,
    text    TEXT NOT NULL
);
CREATE INDEX search_texts_task ON search_texts (task_id);

-- A picture is stored once, in base64, however many tasks have it.
CREATE TABLE pictures (
    digest TEXT NOT NULL PRIMARY KEY,
    data   TEXT NOT NULL
);

CREATE TABLE task_pictures (
    task_id TEXT NOT NULL,
    digest  TEXT NOT NULL,
    PRIMARY KEY (task_id, digest)
);
CREATE INDEX task_pictures_digest ON task_pictures (digest);
