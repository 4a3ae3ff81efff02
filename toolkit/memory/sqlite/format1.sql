CREATE TABLE items (
    number  INTEGER PRIMARY KEY AUTOINCREMENT, -- renewed by each update
    space   TEXT NOT NULL,
    id      TEXT NOT NULL,
    text    TEXT NOT NULL,
    created INTEGER NOT NULL, -- microseconds since 1970
    updated INTEGER NOT NULL,
    UNIQUE (space, id)
) STRICT;

CREATE INDEX items_latest ON items (space, number);

-- A row's id is its item's number.
CREATE VIRTUAL TABLE terms USING fts5 (keys, content = '', contentless_delete = 1, detail = none, tokenize = ascii);

CREATE TABLE erasures (
    space TEXT PRIMARY KEY,
    count INTEGER NOT NULL
) STRICT;
