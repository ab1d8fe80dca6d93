-- Times are seconds since 1970.

-- One quantity of one camera. `value` is its last, and has held from `since` to `progress.recorded`.
-- `since` is null if it no longer holds.
CREATE TABLE series (
    id INTEGER PRIMARY KEY,
    camera TEXT NOT NULL,
    place TEXT NOT NULL,
    class TEXT NOT NULL,
    quantity TEXT NOT NULL,
    value REAL NOT NULL,
    since REAL,
    UNIQUE (camera, place, class, quantity)
);

-- Its earlier values. The last four columns are null, except in a row that sums up several.
CREATE TABLE spans (
    series INTEGER NOT NULL,
    start REAL NOT NULL,
    stop REAL NOT NULL,
    mean REAL NOT NULL,
    known REAL,
    min REAL,
    max REAL,
    last REAL,
    PRIMARY KEY (series, start)
) WITHOUT ROWID;

-- When the last sample was taken, and when the spans were last thinned.
CREATE TABLE progress (recorded REAL NOT NULL, thinned REAL NOT NULL);
INSERT INTO progress VALUES (0, 0);
