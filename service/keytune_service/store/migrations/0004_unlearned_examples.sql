-- JSON: [from, up to] pairs of arrivals, between first_arrival and last_arrival, that its run left unlearned.
ALTER TABLE versions ADD unlearned TEXT NOT NULL DEFAULT '[]';
