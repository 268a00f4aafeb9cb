PRAGMA journal_mode = delete;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE cameras (
    id TEXT PRIMARY KEY,
    memory TEXT NOT NULL -- JSON: open incidents, faults and the snooze
);
INSERT INTO "cameras" VALUES('yard','{"rules":{"incidents":[],"faults":[]},"incident_ids":["00000000-0000-0000-0000-000000000000","00000000-0000-0000-0000-000000000000"],"snoozed_until":null,"has_ended":false}');
INSERT INTO "cameras" VALUES('gate','{"rules":{"incidents":[],"faults":[]},"incident_ids":["00000000-0000-0000-0000-000000000000","00000000-0000-0000-0000-000000000000"],"snoozed_until":"2027-01-05T23:18:23.013669908Z","has_ended":false}');
INSERT INTO "cameras" VALUES('dock','{"rules":{"incidents":[{"latest":{"seen":{"class":"fire","confidence":0.661326,"box":[0.553968,0.249978,0.695721,0.658372]},"severity":"medium","duration":{"secs":3,"nanos":148616},"zone":null},"latched":true,"snoozed":false}],"faults":[]},"incident_ids":["270d17a7-19a5-4897-a863-130fab00e0f1","00000000-0000-0000-0000-000000000000"],"snoozed_until":null,"has_ended":false}');
CREATE TABLE commands (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    time TEXT NOT NULL,
    camera TEXT NOT NULL,
    origin TEXT NOT NULL,
    body TEXT NOT NULL
);
INSERT INTO "commands" VALUES(1,'2027-01-05T22:18:22.938Z','yard','console','{"action":"zones","zones":[{"ignore":["fire"],"name":"bin","points":[[0.4,0.05],[0.85,0.05],[0.85,0.9],[0.4,0.9]]}]}');
INSERT INTO "commands" VALUES(2,'2027-01-05T22:18:22.952Z','gate','console','{"action":"test"}');
INSERT INTO "commands" VALUES(3,'2027-01-05T22:18:23.013Z','gate','mqtt','{"action":"snooze","seconds":3600.0}');
CREATE TABLE events (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    node TEXT NOT NULL,
    camera TEXT NOT NULL,
    type TEXT NOT NULL,
    body TEXT NOT NULL,      -- the JSON that is published
    waiting INTEGER NOT NULL -- 1 while it is in the outbox
);
INSERT INTO "events" VALUES(1,'c1392f4b-b8e6-492a-8a59-115e345add96','nvr','gate','alarm','{"id":"c1392f4b-b8e6-492a-8a59-115e345add96","type":"alarm","node":"nvr","camera":"gate","time":"2027-01-05T22:18:22.952Z","incident":"abae762d-d0cb-4c93-8275-433cdd88e9c7","class":"fire","confidence":1.0,"box":[0.45,0.45,0.55,0.55],"severity":"low","area_ratio":0.01,"duration_s":0.0,"zone":null,"test":true}',0);
INSERT INTO "events" VALUES(2,'309fc96d-521e-4b75-aef0-c5e80166013a','nvr','gate','cleared','{"id":"309fc96d-521e-4b75-aef0-c5e80166013a","type":"cleared","node":"nvr","camera":"gate","time":"2027-01-05T22:18:22.952Z","incident":"abae762d-d0cb-4c93-8275-433cdd88e9c7","class":"fire","confidence":1.0,"box":[0.45,0.45,0.55,0.55],"severity":"low","area_ratio":0.01,"duration_s":0.0,"zone":null,"test":true}',0);
INSERT INTO "events" VALUES(3,'98bf9dbb-6a6c-4117-95e3-60f2444d069f','nvr','dock','alarm','{"id":"98bf9dbb-6a6c-4117-95e3-60f2444d069f","type":"alarm","node":"nvr","camera":"dock","time":"2027-01-05T22:18:27.923Z","incident":"270d17a7-19a5-4897-a863-130fab00e0f1","class":"fire","confidence":0.661326,"box":[0.553968,0.249978,0.695721,0.658372],"severity":"medium","area_ratio":0.057891,"duration_s":3.0,"zone":null,"test":false}',1);
CREATE TABLE incidents (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    camera TEXT NOT NULL,
    alarm TEXT NOT NULL,  -- its first event
    latest TEXT NOT NULL, -- and its last
    is_false INTEGER NOT NULL DEFAULT 0,
    trace TEXT NOT NULL DEFAULT '[]' -- JSON rows of seconds from the alarm, confidence and area
);
INSERT INTO "incidents" VALUES(1,'abae762d-d0cb-4c93-8275-433cdd88e9c7','gate','{"id":"c1392f4b-b8e6-492a-8a59-115e345add96","type":"alarm","node":"nvr","camera":"gate","time":"2027-01-05T22:18:22.952Z","incident":"abae762d-d0cb-4c93-8275-433cdd88e9c7","class":"fire","confidence":1.0,"box":[0.45,0.45,0.55,0.55],"severity":"low","area_ratio":0.01,"duration_s":0.0,"zone":null,"test":true}','{"id":"309fc96d-521e-4b75-aef0-c5e80166013a","type":"cleared","node":"nvr","camera":"gate","time":"2027-01-05T22:18:22.952Z","incident":"abae762d-d0cb-4c93-8275-433cdd88e9c7","class":"fire","confidence":1.0,"box":[0.45,0.45,0.55,0.55],"severity":"low","area_ratio":0.01,"duration_s":0.0,"zone":null,"test":true}',0,'[]');
INSERT INTO "incidents" VALUES(3,'270d17a7-19a5-4897-a863-130fab00e0f1','dock','{"id":"98bf9dbb-6a6c-4117-95e3-60f2444d069f","type":"alarm","node":"nvr","camera":"dock","time":"2027-01-05T22:18:27.923Z","incident":"270d17a7-19a5-4897-a863-130fab00e0f1","class":"fire","confidence":0.661326,"box":[0.553968,0.249978,0.695721,0.658372],"severity":"medium","area_ratio":0.057891,"duration_s":3.0,"zone":null,"test":false}','{"id":"98bf9dbb-6a6c-4117-95e3-60f2444d069f","type":"alarm","node":"nvr","camera":"dock","time":"2027-01-05T22:18:27.923Z","incident":"270d17a7-19a5-4897-a863-130fab00e0f1","class":"fire","confidence":0.661326,"box":[0.553968,0.249978,0.695721,0.658372],"severity":"medium","area_ratio":0.057891,"duration_s":3.0,"zone":null,"test":false}',0,'[[-4.8,0.0,0.0],[-4.6,0.0,0.0],[-4.4,0.0,0.0],[-4.2,0.0,0.0],[-4.0,0.0,0.0],[-3.8,0.0,0.0],[-3.6,0.0,0.0],[-3.4,0.0,0.0],[-3.2,0.0,0.0],[-3.0,0.64,0.03776],[-2.8,0.66,0.054425],[-2.6,0.66,0.043547],[-2.4,0.73,0.048676],[-2.2,0.69,0.058846],[-2.0,0.74,0.052851],[-1.8,0.67,0.06087],[-1.6,0.59,0.066343],[-1.4,0.63,0.062933],[-1.2,0.57,0.037721],[-1.0,0.75,0.044776],[-0.8,0.71,0.051031],[-0.6,0.68,0.061217],[-0.4,0.75,0.043665],[-0.2,0.77,0.054924],[0.0,0.66,0.063031],[0.2,0.69,0.06209],[0.4,0.59,0.0364],[0.6,0.68,0.034446],[0.8,0.74,0.036937],[1.0,0.32,0.002072],[1.2,0.59,0.032578],[1.4,0.72,0.041052],[1.6,0.71,0.045128],[1.8,0.73,0.056075],[2.0,0.69,0.069299],[2.2,0.58,0.081674],[2.4,0.71,0.059341],[2.6,0.76,0.051395],[2.8,0.74,0.057426],[3.0,0.64,0.03776],[3.2,0.66,0.054425],[3.4,0.66,0.043547],[3.6,0.73,0.048676],[3.8,0.69,0.058846],[4.0,0.74,0.052851],[4.2,0.67,0.06087],[4.4,0.59,0.066343],[4.6,0.63,0.062933],[4.8,0.57,0.037721],[5.0,0.75,0.044776],[5.2,0.71,0.051031],[5.4,0.68,0.061217],[5.6,0.75,0.043665],[5.8,0.77,0.054924],[6.0,0.66,0.063031]]');
CREATE INDEX outbox ON events (seq) WHERE waiting;
CREATE INDEX incidents_of_camera ON incidents (camera, seq);
CREATE TRIGGER summarise AFTER INSERT ON events WHEN json_extract(new.body, '$.incident') IS NOT NULL
BEGIN
    INSERT INTO incidents (id, camera, alarm, latest)
    VALUES (json_extract(new.body, '$.incident'), new.camera, new.body, new.body)
    ON CONFLICT (id) DO UPDATE SET latest = excluded.latest;
END;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('commands',3);
INSERT INTO "sqlite_sequence" VALUES('incidents',3);
INSERT INTO "sqlite_sequence" VALUES('events',3);
COMMIT;
