-- Each output has an outbox of its own. Format 1 had one, for MQTT.
DROP INDEX outbox;
CREATE TABLE outbox (
    event_id TEXT NOT NULL, -- events.id
    output TEXT NOT NULL,
    PRIMARY KEY (event_id, output)
);
INSERT INTO outbox SELECT id, 'mqtt' FROM events WHERE waiting;
ALTER TABLE events DROP COLUMN waiting;

-- JSON: all of a camera's lasting state.
ALTER TABLE cameras RENAME COLUMN memory TO state;
