-- A journal of format 1. Camera dock is in alarm. Camera gate is a file that could not be played.
PRAGMA user_version = 1;
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE events (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    node TEXT NOT NULL,
    camera TEXT NOT NULL,
    type TEXT NOT NULL,
    body TEXT NOT NULL,      -- the JSON that is published
    waiting INTEGER NOT NULL -- 1 while it is in the outbox
);
INSERT INTO events VALUES(1,'8fbaac43-0838-43d7-8187-150766da28d3','nvr','gate','fault','{"id":"8fbaac43-0838-43d7-8187-150766da28d3","type":"fault","node":"nvr","camera":"gate","time":"2027-01-02T17:01:15.682Z","reason":"no_video"}',1);
INSERT INTO events VALUES(2,'1e391c58-2b44-47d4-891c-3362b992b9a3','nvr','dock','alarm','{"id":"1e391c58-2b44-47d4-891c-3362b992b9a3","type":"alarm","node":"nvr","camera":"dock","time":"2027-01-02T17:01:21.788Z","incident":"bfef2293-0b3d-4a72-b68c-44d3fe11866b","class":"fire","confidence":0.538558,"box":[0.562328,0.316481,0.695861,0.658128],"severity":"medium","area_ratio":0.045621,"duration_s":3.0,"zone":null,"test":false}',1);
CREATE TABLE cameras (
    id TEXT PRIMARY KEY,
    memory TEXT NOT NULL -- JSON: open incidents, faults and the snooze
);
INSERT INTO cameras VALUES('dock','{"rules":{"incidents":[{"latest":{"seen":{"class":"fire","confidence":0.538558,"box":[0.562328,0.316481,0.695861,0.658128]},"severity":"medium","duration":{"secs":3,"nanos":0},"zone":null},"latched":true,"snoozed":false}],"faults":[]},"incident_ids":["bfef2293-0b3d-4a72-b68c-44d3fe11866b","00000000-0000-0000-0000-000000000000"],"snoozed_until":null,"has_ended":false}');
INSERT INTO cameras VALUES('gate','{"rules":{"incidents":[],"faults":["no_video"]},"incident_ids":["00000000-0000-0000-0000-000000000000","00000000-0000-0000-0000-000000000000"],"snoozed_until":"2027-01-02T17:02:21.799453103Z","has_ended":true}');
CREATE TABLE commands (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    time TEXT NOT NULL,
    camera TEXT NOT NULL,
    origin TEXT NOT NULL,
    body TEXT NOT NULL
);
INSERT INTO commands VALUES(1,'2027-01-02T17:01:21.799Z','gate','console','{"action":"snooze","seconds":60.0}');
CREATE TABLE incidents (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    camera TEXT NOT NULL,
    alarm TEXT NOT NULL,  -- its first event
    latest TEXT NOT NULL, -- and its last
    is_false INTEGER NOT NULL DEFAULT 0,
    trace TEXT NOT NULL DEFAULT '[]' -- JSON rows of seconds from the alarm, confidence and area
);
INSERT INTO incidents VALUES(1,'bfef2293-0b3d-4a72-b68c-44d3fe11866b','dock','{"id":"1e391c58-2b44-47d4-891c-3362b992b9a3","type":"alarm","node":"nvr","camera":"dock","time":"2027-01-02T17:01:21.788Z","incident":"bfef2293-0b3d-4a72-b68c-44d3fe11866b","class":"fire","confidence":0.538558,"box":[0.562328,0.316481,0.695861,0.658128],"severity":"medium","area_ratio":0.045621,"duration_s":3.0,"zone":null,"test":false}','{"id":"1e391c58-2b44-47d4-891c-3362b992b9a3","type":"alarm","node":"nvr","camera":"dock","time":"2027-01-02T17:01:21.788Z","incident":"bfef2293-0b3d-4a72-b68c-44d3fe11866b","class":"fire","confidence":0.538558,"box":[0.562328,0.316481,0.695861,0.658128],"severity":"medium","area_ratio":0.045621,"duration_s":3.0,"zone":null,"test":false}',0,'[[-4.0,0.0,0.0],[-3.8,0.0,0.0],[-3.6,0.0,0.0],[-3.4,0.0,0.0],[-3.2,0.0,0.0],[-3.0,0.57,0.007981],[-2.8,0.56,0.016022],[-2.6,0.67,0.018706],[-2.4,0.63,0.028122],[-2.2,0.62,0.03558],[-2.0,0.53,0.048667],[-1.8,0.56,0.027402],[-1.6,0.58,0.03494],[-1.4,0.68,0.031467],[-1.2,0.62,0.04203],[-1.0,0.63,0.036823],[-0.8,0.58,0.040168],[-0.6,0.66,0.045842],[-0.4,0.72,0.053159],[-0.2,0.64,0.011897],[0.0,0.54,0.037794]]');
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES('incidents',1);
INSERT INTO sqlite_sequence VALUES('events',2);
INSERT INTO sqlite_sequence VALUES('commands',1);
CREATE INDEX outbox ON events (seq) WHERE waiting;
CREATE INDEX incidents_of_camera ON incidents (camera, seq);
CREATE TRIGGER summarise AFTER INSERT ON events WHEN json_extract(new.body, '$.incident') IS NOT NULL
BEGIN
    INSERT INTO incidents (id, camera, alarm, latest)
    VALUES (json_extract(new.body, '$.incident'), new.camera, new.body, new.body)
    ON CONFLICT (id) DO UPDATE SET latest = excluded.latest;
END;
COMMIT;
