-- A transaction that uses several of the tables locks this one first. To avoid a deadlock, so does the migration.
ALTER TABLE heddle_sessions ADD COLUMN format integer NOT NULL DEFAULT 1, ADD COLUMN stop_reason text NOT NULL DEFAULT '',
	ADD COLUMN background integer NOT NULL DEFAULT 0, ADD COLUMN background_at timestamptz;
DROP FUNCTION IF EXISTS heddle_append; -- it gains parameters

-- An active session with a wake_at has a parked run. Like a waiting one, it needs a writer then, or when new input comes.
ALTER TABLE heddle_sessions DROP COLUMN needs_writer_at, ADD COLUMN needs_writer_at timestamptz GENERATED ALWAYS AS (CASE
	WHEN archived THEN NULL
	WHEN phase = 'active' AND wake_at IS NULL THEN '-infinity'
	WHEN last_unread > CASE WHEN phase IN ('active', 'waiting') THEN settled ELSE 0 END THEN '-infinity'
	ELSE least(wake_at, background_at)
END) STORED, DROP COLUMN running, ADD COLUMN running boolean GENERATED ALWAYS AS (
	phase IN ('active', 'waiting') OR background > 0 OR last_unread > 0
) STORED;
CREATE INDEX heddle_sessions_busy ON heddle_sessions (agent, archived, created, serial) WHERE running OR wake_at IS NOT NULL;
CREATE INDEX heddle_sessions_by_need ON heddle_sessions (agent, needs_writer_at) WHERE needs_writer_at IS NOT NULL;

-- A large record passes through here on its way to heddle_records. A transaction
-- deletes its rows before it commits, so each sees only its own.
CREATE UNLOGGED TABLE heddle_pieces (
	place integer NOT NULL, -- of the record among those that are added together, from 1
	n     integer NOT NULL,
	data  bytea NOT NULL
);
ALTER TABLE heddle_pieces ALTER data SET STORAGE EXTERNAL; -- not compressed

-- The index for lists by meta has a row for each name=value of each session, which the trigger keeps.
-- GIN on the array could not give a page in order, and would sort all of an owner's sessions for each.
CREATE TABLE heddle_meta (
	hash     bytea, -- of the agent and the pair, since an index holds only short values
	archived boolean,
	created  timestamptz,
	serial   bigint,
	PRIMARY KEY (hash, archived, created, serial)
);
CREATE FUNCTION heddle_meta_hash(_agent text, _pair text) RETURNS bytea LANGUAGE sql STABLE AS $$
	SELECT sha256(convert_to(_pair || '&' || _agent, 'UTF8'))
$$;
INSERT INTO heddle_meta SELECT heddle_meta_hash(agent, pair), archived, created, serial FROM heddle_sessions, unnest(meta) AS pair;
CREATE FUNCTION heddle_index_meta() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
	_pair text;
BEGIN
	FOREACH _pair IN ARRAY coalesce(OLD.meta, '{}') LOOP
		DELETE FROM heddle_meta WHERE (hash, archived, created, serial) = (heddle_meta_hash(OLD.agent, _pair), OLD.archived, OLD.created, OLD.serial);
	END LOOP;
	INSERT INTO heddle_meta SELECT heddle_meta_hash(NEW.agent, pair), NEW.archived, NEW.created, NEW.serial FROM unnest(NEW.meta) AS pair;
	RETURN NULL;
END $$;
CREATE TRIGGER heddle_meta AFTER INSERT OR DELETE OR UPDATE OF agent, meta, archived, created ON heddle_sessions
	FOR EACH ROW EXECUTE FUNCTION heddle_index_meta();

-- A role keeps what it could do: one that adds records may add large ones, and one that uses sessions may use their index.
DO $$
DECLARE
	_grant text;
BEGIN
	FOR _grant IN SELECT format('GRANT %s TO %s', needed, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
		FROM pg_class, aclexplode(relacl), (VALUES
			('heddle_records', '{INSERT}', 'SELECT, INSERT, DELETE ON heddle_pieces'),
			('heddle_sessions', '{SELECT}', 'SELECT ON heddle_meta'),
			('heddle_sessions', '{INSERT, UPDATE, DELETE}', 'SELECT, INSERT, DELETE ON heddle_meta')
		) AS rule (used, rights, needed)
		WHERE oid = used::regclass AND privilege_type = ANY (rights::text[])
	LOOP
		EXECUTE _grant;
	END LOOP;
END $$;

-- Heddle 1.0 checks the format only when it starts, so one that is still running has to be stopped here.
-- Each of its changes writes to one of these tables, on a connection that has not set heddle.format.
-- It may still give up a lease, which lets a newer node take over sooner.
CREATE FUNCTION heddle_refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
	RAISE object_not_in_prerequisite_state USING
		MESSAGE = 'a newer Heddle has upgraded this store to format 2: upgrade this process',
		HINT = 'To change these tables by hand, first SET heddle.format = 2.';
END $$;
CREATE TRIGGER heddle_format BEFORE INSERT OR UPDATE OR DELETE ON heddle_sessions
	WHEN (current_setting('heddle.format', true) IS DISTINCT FROM '2') EXECUTE FUNCTION heddle_refuse();
CREATE TRIGGER heddle_format BEFORE INSERT OR UPDATE OR DELETE ON heddle_items
	WHEN (current_setting('heddle.format', true) IS DISTINCT FROM '2') EXECUTE FUNCTION heddle_refuse();
CREATE TRIGGER heddle_format BEFORE INSERT OR UPDATE ON heddle_leases
	WHEN (current_setting('heddle.format', true) IS DISTINCT FROM '2') EXECUTE FUNCTION heddle_refuse();
