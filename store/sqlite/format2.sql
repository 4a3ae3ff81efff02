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

-- The index for lists by meta has a row for each name=value of each session, which the triggers keep.
CREATE TABLE meta_index (
	agent    TEXT NOT NULL,
	pair     TEXT NOT NULL,
	archived INTEGER NOT NULL,
	created  INTEGER NOT NULL,
	serial   INTEGER NOT NULL,
	PRIMARY KEY (agent, pair, archived, created, serial)
) STRICT, WITHOUT ROWID;
-- A pair is escaped as in a URL, so it needs no more escapes as a string of JSON.
CREATE VIEW meta_rows AS SELECT agent, value AS pair, archived, created, serial
	FROM sessions_v2, json_each('["' || replace(meta, '&', '","') || '"]') WHERE value <> '';
INSERT INTO meta_index SELECT * FROM meta_rows;
CREATE TRIGGER meta_added AFTER INSERT ON sessions_v2 BEGIN
	INSERT INTO meta_index SELECT * FROM meta_rows WHERE serial = new.serial;
END;
CREATE TRIGGER meta_archived BEFORE UPDATE OF archived ON sessions_v2 BEGIN
	UPDATE meta_index SET archived = new.archived
	WHERE agent = old.agent AND pair IN (SELECT pair FROM meta_rows WHERE serial = old.serial)
		AND archived = old.archived AND created = old.created AND serial = old.serial;
END;
CREATE TRIGGER meta_deleted BEFORE DELETE ON sessions_v2 BEGIN
	DELETE FROM meta_index
	WHERE agent = old.agent AND pair IN (SELECT pair FROM meta_rows WHERE serial = old.serial)
		AND archived = old.archived AND created = old.created AND serial = old.serial;
END;
