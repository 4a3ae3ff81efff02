ALTER TABLE sessions ADD COLUMN format INTEGER NOT NULL DEFAULT 1;
ALTER TABLE sessions ADD COLUMN stop_reason TEXT NOT NULL DEFAULT '';
ALTER TABLE sessions ADD COLUMN background INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN background_at INTEGER;

-- A record's row holds its first MiB, and the checksum of the whole. The rest is here. Heddle 1.0 kept records whole.
CREATE TABLE pieces (
	address INTEGER NOT NULL, -- as in records
	start   INTEGER NOT NULL, -- the offset of data in the whole
	data    BLOB NOT NULL,
	PRIMARY KEY (address, start)
) STRICT;

-- Heddle 1.0 checks the format only when it opens the file, so one that is still running has to be stopped here.
-- Each of its calls, the taking of a lease included, uses one of these two tables. Their old names go to views of
-- a table that does not exist, whose name SQLite puts in its error. A trigger could not refuse a lease, which only reads.
-- SQLite cannot rename a table or drop a column while such views exist: drop them first, and create them again.
ALTER TABLE sessions RENAME TO sessions_v2;
ALTER TABLE items RENAME TO items_v2;
CREATE VIEW sessions AS SELECT * FROM "sessions (a newer Heddle has upgraded this store to format 2: upgrade this process)";
CREATE VIEW items AS SELECT * FROM "items (a newer Heddle has upgraded this store to format 2: upgrade this process)";
