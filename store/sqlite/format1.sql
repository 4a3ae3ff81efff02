-- Times are microseconds since 1970.

CREATE TABLE sessions (
	serial         INTEGER PRIMARY KEY AUTOINCREMENT, -- never reused: a lease locks this byte of the lock file
	seq            INTEGER NOT NULL,
	inbox          INTEGER NOT NULL DEFAULT 0,
	unread         INTEGER NOT NULL DEFAULT 0, -- rows in entries
	changes        INTEGER NOT NULL DEFAULT 0, -- appends and submits, for watchers in other processes
	archived       INTEGER NOT NULL,
	busy           INTEGER NOT NULL, -- is running, or has unread entries or a wake_at
	phase          TEXT NOT NULL,
	run            TEXT NOT NULL,
	updated        INTEGER,
	wake_at        INTEGER,
	created        INTEGER NOT NULL,
	agent          TEXT NOT NULL,
	session        TEXT NOT NULL,
	parent_agent   TEXT NOT NULL,
	parent_session TEXT NOT NULL,
	title          TEXT NOT NULL,
	search         BLOB NOT NULL, -- the id and title with their case folded
	meta           TEXT NOT NULL  -- &name=value&name=value&
) STRICT;
CREATE UNIQUE INDEX sessions_by_id ON sessions (agent, session);
CREATE INDEX sessions_by_age ON sessions (agent, archived, created, serial);
CREATE INDEX sessions_busy ON sessions (agent, archived, created, serial) WHERE busy;
CREATE INDEX sessions_by_parent ON sessions (parent_agent, parent_session) WHERE parent_session <> '';

CREATE TABLE records (
	address  INTEGER PRIMARY KEY, -- serial << 32 | seq, which spares an index
	checksum INTEGER NOT NULL,    -- CRC-32C of data
	data     BLOB NOT NULL
) STRICT;

CREATE TABLE keys (
	serial INTEGER NOT NULL,
	key    TEXT NOT NULL,
	seq    INTEGER NOT NULL,
	PRIMARY KEY (serial, key)
) STRICT, WITHOUT ROWID;

CREATE TABLE entries (
	address INTEGER PRIMARY KEY, -- serial << 32 | n
	key     TEXT NOT NULL,
	data    BLOB NOT NULL
) STRICT;

CREATE TABLE snapshots (
	serial   INTEGER PRIMARY KEY,
	checksum INTEGER NOT NULL,
	data     BLOB NOT NULL
) STRICT;

CREATE TABLE items (
	version INTEGER PRIMARY KEY AUTOINCREMENT, -- each write replaces the row
	agent   TEXT NOT NULL,
	space   TEXT NOT NULL,
	key     BLOB NOT NULL,
	owner   TEXT NOT NULL,
	due     INTEGER,
	value   BLOB NOT NULL
) STRICT;
CREATE UNIQUE INDEX items_by_key ON items (agent, space, key);
CREATE INDEX items_by_due ON items (agent, space, due) WHERE due IS NOT NULL;
CREATE INDEX items_by_owner ON items (agent, owner) WHERE owner <> '';
