-- Only proposals that can run are here; their text is also among the investigation's events.
CREATE TABLE proposals (
    id TEXT PRIMARY KEY,
    investigation TEXT NOT NULL REFERENCES investigations ON DELETE CASCADE,
    body TEXT NOT NULL,
    -- An HMAC over the body and the exact command.
    seal TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'draft'
        CHECK (state IN ('draft', 'rejected', 'approved', 'running', 'succeeded', 'failed')),
    decided_by TEXT,
    decided_at INTEGER,
    -- An HMAC over the seal and the decision.
    signature TEXT,
    CONSTRAINT a_decision_is_recorded
        CHECK (state = 'draft' OR (decided_by NOTNULL AND decided_at NOTNULL AND signature NOTNULL))
) STRICT;
CREATE INDEX proposals_by_investigation ON proposals (investigation);

CREATE TRIGGER proposals_begin_as_drafts BEFORE INSERT ON proposals WHEN NEW.state != 'draft'
BEGIN SELECT raise(ABORT, 'a proposal begins as a draft'); END;

CREATE TRIGGER proposals_only_move_on BEFORE UPDATE ON proposals
WHEN (NEW.id, NEW.body, NEW.seal) != (OLD.id, OLD.body, OLD.seal)
    OR (OLD.state, NEW.state) NOT IN (VALUES
        ('draft', 'approved'), ('draft', 'rejected'), ('approved', 'running'), ('approved', 'failed'),
        ('running', 'succeeded'), ('running', 'failed'))
BEGIN SELECT raise(ABORT, 'a proposal cannot change, or go back'); END;

-- What the rate limits count.
CREATE TABLE action_uses (action TEXT NOT NULL, at INTEGER NOT NULL) STRICT;
CREATE INDEX action_uses_by_time ON action_uses (action, at);

CREATE TABLE audit (seq INTEGER PRIMARY KEY, body TEXT NOT NULL, mac TEXT NOT NULL) STRICT;
