-- The kind of secret that a later filter found in a stored example. No run is given such a one.
ALTER TABLE examples ADD withheld TEXT;
CREATE INDEX withheld_examples ON examples (session, arrival) WHERE withheld NOT NULL;
INSERT OR IGNORE INTO chores VALUES ('screen');
