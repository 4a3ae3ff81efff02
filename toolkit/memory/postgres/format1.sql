CREATE TABLE heddle_memory_items (
    number  bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, -- renewed by each update
    space   text COLLATE "C" NOT NULL,
    id      text COLLATE "C" NOT NULL,
    text    text NOT NULL,
    keys    tsvector NOT NULL,
    created timestamptz NOT NULL DEFAULT now(),
    updated timestamptz NOT NULL DEFAULT now(),
    UNIQUE (space, id)
);

-- A search reads the keys of the latest items, so they stay in the row.
ALTER TABLE heddle_memory_items ALTER keys SET STORAGE MAIN;

CREATE INDEX heddle_memory_latest ON heddle_memory_items (space, number);

-- With fastupdate, every search would also read a list of pending entries.
CREATE INDEX heddle_memory_keys ON heddle_memory_items USING gin (keys) WITH (fastupdate = off);

CREATE TABLE heddle_memory_erasures (
    space text COLLATE "C" PRIMARY KEY,
    count integer NOT NULL
);
