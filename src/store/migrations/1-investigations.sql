-- A row here is a summary of its events, for listing. Times are Unix milliseconds.
CREATE TABLE investigations (
    id TEXT PRIMARY KEY,
    started INTEGER NOT NULL,
    updated INTEGER NOT NULL,
    summary TEXT NOT NULL
) STRICT;
CREATE INDEX investigations_by_update ON investigations (updated);

CREATE TABLE events (
    investigation TEXT NOT NULL REFERENCES investigations ON DELETE CASCADE,
    seq INTEGER NOT NULL,
    version INTEGER NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (investigation, seq)
) STRICT;
