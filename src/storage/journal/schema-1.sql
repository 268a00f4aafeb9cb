CREATE TABLE events (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    node TEXT NOT NULL,
    camera TEXT NOT NULL,
    type TEXT NOT NULL,
    body TEXT NOT NULL,      -- the JSON that is published
    waiting INTEGER NOT NULL -- 1 while it is in the outbox
);
CREATE INDEX outbox ON events (seq) WHERE waiting;

CREATE TABLE cameras (
    id TEXT PRIMARY KEY,
    memory TEXT NOT NULL -- JSON: open incidents, faults and the snooze
);

CREATE TABLE commands (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    time TEXT NOT NULL,
    camera TEXT NOT NULL,
    origin TEXT NOT NULL,
    body TEXT NOT NULL
);

CREATE TABLE incidents (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    camera TEXT NOT NULL,
    alarm TEXT NOT NULL,  -- its first event
    latest TEXT NOT NULL, -- and its last
    is_false INTEGER NOT NULL DEFAULT 0,
    trace TEXT NOT NULL DEFAULT '[]' -- JSON rows of seconds from the alarm, confidence and area
);
CREATE INDEX incidents_of_camera ON incidents (camera, seq);

CREATE TRIGGER summarise AFTER INSERT ON events WHEN json_extract(new.body, '$.incident') IS NOT NULL
BEGIN
    INSERT INTO incidents (id, camera, alarm, latest)
    VALUES (json_extract(new.body, '$.incident'), new.camera, new.body, new.body)
    ON CONFLICT (id) DO UPDATE SET latest = excluded.latest;
END;
