-- Text that PostgreSQL cannot hold, or that starts with a quote, is stored as a quoted Go string.
-- Whatever changes a session first locks its row, so no foreign keys are needed.

CREATE TABLE heddle_sessions (
	serial         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
	agent          text COLLATE "C" NOT NULL,
	session        text COLLATE "C" NOT NULL,
	parent_agent   text COLLATE "C" NOT NULL,
	parent_session text COLLATE "C" NOT NULL,
	meta           text[] NOT NULL, -- name=value, escaped as in a URL
	created        timestamptz NOT NULL,
	archived       boolean NOT NULL,
	phase          text NOT NULL,
	run            text NOT NULL,
	title          text NOT NULL,
	search         bytea NOT NULL, -- the id and title with their case folded
	updated        timestamptz,
	wake_at        timestamptz,
	seq            bigint NOT NULL,
	inbox          bigint NOT NULL DEFAULT 0,
	last_unread    bigint NOT NULL DEFAULT 0, -- the newest entry left in the inbox, or 0
	settled        bigint NOT NULL DEFAULT 0, -- the newest entry that a settling writer had seen
	changes        bigint NOT NULL DEFAULT 0, -- appends and submits, for watchers
	-- These stay the same through a run, so its appends touch no index of this table.
	running boolean GENERATED ALWAYS AS (phase IN ('active', 'waiting') OR last_unread > 0) STORED,
	needs_writer_at timestamptz GENERATED ALWAYS AS (CASE
		WHEN archived THEN NULL
		WHEN phase = 'active' OR last_unread > CASE phase WHEN 'waiting' THEN settled ELSE 0 END THEN '-infinity'
		ELSE wake_at
	END) STORED,
	UNIQUE (agent, session)
) WITH (fillfactor = 70);
CREATE INDEX heddle_sessions_by_age ON heddle_sessions (agent, archived, created, serial);
CREATE INDEX heddle_sessions_busy ON heddle_sessions (agent, archived, created, serial) WHERE running OR wake_at IS NOT NULL;
CREATE INDEX heddle_sessions_by_parent ON heddle_sessions (parent_agent, parent_session) WHERE parent_session <> '';
CREATE INDEX heddle_sessions_by_need ON heddle_sessions (agent, needs_writer_at) WHERE needs_writer_at IS NOT NULL;

CREATE TABLE heddle_records (
	serial bigint,
	seq    bigint,
	data   bytea NOT NULL,
	PRIMARY KEY (serial, seq)
);

CREATE TABLE heddle_keys (
	serial bigint,
	hash   bytea, -- SHA-256, since an index holds only short values
	seq    bigint NOT NULL,
	PRIMARY KEY (serial, hash)
);

CREATE TABLE heddle_entries (
	serial bigint,
	n      bigint,
	key    bytea NOT NULL,
	data   bytea NOT NULL,
	PRIMARY KEY (serial, n)
);

CREATE TABLE heddle_snapshots (
	serial bigint PRIMARY KEY,
	data   bytea NOT NULL
);

-- Leases have rows of their own, so that renewing them waits for no session.
CREATE TABLE heddle_leases (
	serial  bigint PRIMARY KEY,
	fence   bigint GENERATED ALWAYS AS IDENTITY,
	token   uuid NOT NULL, -- of the call that took the lease
	expires timestamptz NOT NULL
) WITH (fillfactor = 50);

CREATE TABLE heddle_items (
	agent   text COLLATE "C",
	space   text COLLATE "C",
	key     bytea,
	owner   text COLLATE "C" NOT NULL,
	due     timestamptz,
	value   bytea NOT NULL,
	version bigint GENERATED ALWAYS AS IDENTITY,
	PRIMARY KEY (agent, space, key)
);
CREATE INDEX heddle_items_by_due ON heddle_items (agent, space, due) WHERE due IS NOT NULL;
CREATE INDEX heddle_items_by_owner ON heddle_items (agent, owner) WHERE owner <> '';

-- Each change leaves its token here for a few minutes. A caller that lost its
-- connection repeats the change, and the token tells if it has been made.
CREATE TABLE heddle_commits (
	token uuid PRIMARY KEY,
	at    timestamptz NOT NULL DEFAULT clock_timestamp()
);
