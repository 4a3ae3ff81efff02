-- The functions run as one statement, so a client that freezes holds no lock.
-- Their plans are cached, so one made while a table was empty must still use its index.

-- heddle_acquire returns no serial if there is no such session, and no fence if it has a writer.
CREATE OR REPLACE FUNCTION heddle_acquire(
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

-- heddle_join_pieces makes records of the transaction's pieces. It reads the whole table, which
-- the planner would take for costly under its caller's setting, and then spend time on compiling.
CREATE OR REPLACE FUNCTION heddle_join_pieces(_serial bigint, _after bigint)
RETURNS void LANGUAGE plpgsql SET enable_seqscan = on AS $$
BEGIN
	INSERT INTO heddle_records SELECT _serial, _after + place, string_agg(data, '' ORDER BY n) FROM heddle_pieces GROUP BY place;
	DELETE FROM heddle_pieces;
END $$;

-- A null in _data stands for a record that the transaction has put in heddle_pieces.
CREATE OR REPLACE FUNCTION heddle_add_records(_serial bigint, _after bigint, _data bytea[], _hashes bytea[], _seqs bigint[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	INSERT INTO heddle_records SELECT _serial, _after + n, data FROM unnest(_data) WITH ORDINALITY AS given (data, n) WHERE data IS NOT NULL;
	IF array_position(_data, NULL) IS NOT NULL THEN
		PERFORM heddle_join_pieces(_serial, _after);
	END IF;
	IF cardinality(_hashes) > 0 THEN
		INSERT INTO heddle_keys SELECT _serial, hash, _after + max(n) FROM unnest(_hashes, _seqs) AS given (hash, n) GROUP BY hash
		ON CONFLICT (serial, hash) DO UPDATE SET seq = excluded.seq;
	END IF;
END $$;

-- heddle_put_items stores a session's items, and deletes those whose value is null.
CREATE OR REPLACE FUNCTION heddle_put_items(_serial bigint, _spaces text[], _keys bytea[], _dues timestamptz[], _values bytea[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	_agent text;
	_owner text;
BEGIN
	SELECT agent, session INTO _agent, _owner FROM heddle_sessions WHERE serial = _serial;
	FOR i IN 1 .. cardinality(_keys) LOOP
		IF _values[i] IS NULL THEN
			DELETE FROM heddle_items WHERE agent = _agent AND space = _spaces[i] AND key = _keys[i];
		ELSE
			INSERT INTO heddle_items VALUES (_agent, _spaces[i], _keys[i], _owner, _dues[i], _values[i]) ON CONFLICT (agent, space, key)
			DO UPDATE SET owner = excluded.owner, due = excluded.due, value = excluded.value, version = DEFAULT;
		END IF;
	END LOOP;
END $$;

-- _first is null for a commit without records, and _seen for one that does not settle.
-- The last parameters have defaults so that a call from Heddle 1.0 reaches the trigger that says why it is refused.
CREATE OR REPLACE FUNCTION heddle_append(
	_token uuid, _serial bigint, _fence bigint, _first bigint, _data bytea[], _hashes bytea[], _seqs bigint[],
	_phase text, _run text, _title text, _search bytea, _updated timestamptz, _wake_at timestamptz,
	_consume bigint[], _seen bigint, _snapshot bytea, _format integer DEFAULT 1, _stop_reason text DEFAULT '',
	_background integer DEFAULT 0, _background_at timestamptz DEFAULT NULL,
	_spaces text[] DEFAULT NULL, _keys bytea[] DEFAULT NULL, _dues timestamptz[] DEFAULT NULL, _values bytea[] DEFAULT NULL,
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
	IF cardinality(_keys) > 0 THEN
		PERFORM heddle_put_items(_serial, _spaces, _keys, _dues, _values);
	END IF;
	UPDATE heddle_sessions SET
		seq = _seq, last_unread = _last_unread, changes = changes + 1,
		settled = CASE WHEN _seen IS NULL THEN settled ELSE inbox END,
		phase = _phase, run = _run, title = _title, search = _search, updated = _updated, wake_at = _wake_at, format = _format,
		stop_reason = _stop_reason, background = _background, background_at = _background_at
	WHERE serial = _serial;
END $$;
