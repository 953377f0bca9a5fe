-- Null for a message or a correction, and [] for a document. A conversation has a [role, length] for each turn,
-- whose contents stand in `text` with a line feed between them. So the quota and the search see all that was said.
ALTER TABLE examples ADD turns TEXT;
