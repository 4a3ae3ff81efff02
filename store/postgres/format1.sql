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

-- The functions run as one statement, so a client that freezes holds no lock.
-- Their plans are cached, so one made while a table was empty must still use its index.

-- heddle_acquire returns no serial if there is no such session, and no fence if it has a writer.
CREATE FUNCTION heddle_acquire(
	_agent text, _session text, _token uuid, _ttl interval, OUT _serial bigint, OUT _fence bigint
) LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
	SELECT serial INTO _serial FROM heddle_sessions WHERE agent = _agent AND session = _session;
	PERFORM FROM heddle_leases WHERE serial = _serial AND expires > clock_timestamp() AND token <> _token;
	IF FOUND THEN
		RETURN;
	END IF;
	-- Wait for an append that began while the old lease was good.
	SELECT serial INTO _serial FROM heddle_sessions WHERE serial = _serial FOR NO KEY UPDATE;
	IF FOUND THEN
		INSERT INTO heddle_leases AS lease (serial, token, expires) VALUES (_serial, _token, clock_timestamp() + _ttl)
		ON CONFLICT (serial) DO UPDATE SET fence = DEFAULT, token = _token, expires = clock_timestamp() + _ttl
		WHERE lease.expires <= clock_timestamp() OR lease.token = _token
		RETURNING fence INTO _fence;
	END IF;
END $$;

CREATE FUNCTION heddle_add_records(_serial bigint, _after bigint, _data bytea[], _hashes bytea[], _seqs bigint[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	INSERT INTO heddle_records SELECT _serial, _after + n, data FROM unnest(_data) WITH ORDINALITY AS given (data, n);
	IF cardinality(_hashes) > 0 THEN
		INSERT INTO heddle_keys SELECT _serial, hash, _after + max(n) FROM unnest(_hashes, _seqs) AS given (hash, n) GROUP BY hash
		ON CONFLICT (serial, hash) DO UPDATE SET seq = excluded.seq;
	END IF;
END $$;

-- _first is null for a commit without records, and _seen for one that does not settle.
CREATE FUNCTION heddle_append(
	_token uuid, _serial bigint, _fence bigint, _first bigint, _data bytea[], _hashes bytea[], _seqs bigint[],
	_phase text, _run text, _title text, _search bytea, _updated timestamptz, _wake_at timestamptz,
	_consume bigint[], _seen bigint, _snapshot bytea,
	OUT _outcome text, OUT _seq bigint, OUT _inbox bigint
) LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
	_archived boolean;
	_last_unread bigint;
BEGIN
	SELECT seq, inbox, archived, last_unread INTO _seq, _inbox, _archived, _last_unread
	FROM heddle_sessions WHERE serial = _serial FOR NO KEY UPDATE;
	_outcome := CASE
		WHEN EXISTS (SELECT FROM heddle_commits WHERE token = _token) THEN 'repeated'
		WHEN NOT EXISTS (SELECT FROM heddle_leases WHERE serial = _serial AND fence = _fence AND expires > clock_timestamp()) THEN 'lost'
		WHEN _first <> _seq + 1 THEN 'gap'
		WHEN _archived THEN 'archived'
		WHEN _inbox > _seen THEN 'unread'
		ELSE 'appended'
	END;
	IF _outcome <> 'appended' THEN
		RETURN;
	END IF;

	INSERT INTO heddle_commits VALUES (_token);
	PERFORM heddle_add_records(_serial, _seq, _data, _hashes, _seqs);
	_seq := _seq + cardinality(_data);
	IF cardinality(_consume) > 0 THEN
		DELETE FROM heddle_entries WHERE serial = _serial AND n = ANY (_consume);
		SELECT coalesce(max(n), 0) INTO _last_unread FROM heddle_entries WHERE serial = _serial;
	END IF;
	IF length(_snapshot) > 0 THEN
		INSERT INTO heddle_snapshots VALUES (_serial, _snapshot) ON CONFLICT (serial) DO UPDATE SET data = excluded.data;
	END IF;
	UPDATE heddle_sessions SET
		seq = _seq, last_unread = _last_unread, changes = changes + 1,
		settled = CASE WHEN _seen IS NULL THEN settled ELSE inbox END,
		phase = _phase, run = _run, title = _title, search = _search, updated = _updated, wake_at = _wake_at
	WHERE serial = _serial;
END $$;
