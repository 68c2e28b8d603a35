CREATE TABLE memories (
    key INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    stored INTEGER NOT NULL,
    body TEXT NOT NULL
) STRICT;

-- Apart from the bodies, because a recall reads every signature.
CREATE TABLE memory_signatures (
    key INTEGER PRIMARY KEY REFERENCES memories ON DELETE CASCADE,
    signature BLOB NOT NULL
) STRICT;

CREATE VIRTUAL TABLE memory_text USING fts5 (text, tokenize = 'porter unicode61');
INSERT INTO memory_text (memory_text, rank) VALUES ('secure-delete', 1);

CREATE TRIGGER memories_take_their_text AFTER DELETE ON memories
BEGIN DELETE FROM memory_text WHERE rowid = OLD.key; END;
