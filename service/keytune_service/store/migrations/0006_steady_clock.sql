-- See store/clock.py. An example's age counts from `arrived - skew`.
ALTER TABLE examples ADD skew REAL NOT NULL DEFAULT 0;
DROP INDEX examples_by_age;
CREATE INDEX examples_by_age ON examples (session, arrived - skew);

CREATE TABLE clock (
    seen         REAL NOT NULL,               -- the machine's time at the last look
    skew         REAL NOT NULL DEFAULT 0,     -- by how much that is ahead of the steady time
    doubted      REAL NOT NULL DEFAULT 0,     -- the seconds of a leap that is not believed
    leapt        REAL NOT NULL DEFAULT 0,     -- the machine's time just after that leap
    last_arrival INTEGER NOT NULL DEFAULT 0   -- the newest example before it
);
INSERT INTO clock (seen) VALUES (strftime('%s', 'now') + 1);
-- What seems to come from the future was posted while the clock was ahead.
UPDATE examples SET skew = arrived - (SELECT seen FROM clock) WHERE arrived > (SELECT seen FROM clock);
UPDATE clock SET seen = coalesce((SELECT max(arrived) FROM examples WHERE skew = 0), seen - 1);
