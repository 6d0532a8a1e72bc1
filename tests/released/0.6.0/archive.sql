BEGIN TRANSACTION;
CREATE TABLE calls (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation INTEGER NOT NULL,
    key TEXT NOT NULL,
    turn INTEGER NOT NULL,
    tool TEXT NOT NULL,
    output_chars INTEGER,
    input TEXT NOT NULL,
    output TEXT,
    UNIQUE (conversation, key)
);
INSERT INTO "calls" VALUES(1,1,'toolu_54e5ea1bc7af4504aff2e69e',2,'Bash',14,'{"command": "echo 3 tests failed"}','3 tests failed');
CREATE TABLE conversations (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    host TEXT NOT NULL,
    key TEXT NOT NULL,
    project TEXT NOT NULL,
    relay TEXT NOT NULL,
    window_id TEXT NOT NULL DEFAULT '',
    seen_at REAL NOT NULL,
    transcript TEXT,
    read_to INTEGER NOT NULL DEFAULT 0,
    read_last BLOB NOT NULL DEFAULT x'',
    dialogue_chars INTEGER NOT NULL DEFAULT 0,
    traffic_chars INTEGER NOT NULL DEFAULT 0,
    was_prompted INTEGER NOT NULL DEFAULT 0,
    predecessor INTEGER,
    forked_at INTEGER,
    awaits_briefing INTEGER NOT NULL DEFAULT 0,
    briefed_after INTEGER,
    cleared_at REAL NOT NULL DEFAULT 0,
    offered_at REAL,
    is_withheld INTEGER NOT NULL DEFAULT 0, sequence INTEGER NOT NULL DEFAULT 0, is_offered_to_scripts INTEGER NOT NULL DEFAULT 0,
    UNIQUE (host, key)
);
INSERT INTO "conversations" VALUES(1,'claude','6e4f3371-ac98-482c-a849-b031cb6506a5','@PROJECT@','9bb2d5c3d2609cb6','',@NOW@+3.606,'@PROJECT@/gone.jsonl',173005,X'',0,0,1,NULL,NULL,0,NULL,0.0,NULL,0,10,0);
CREATE TABLE messages (
    id INTEGER PRIMARY KEY,
    conversation INTEGER NOT NULL,
    key TEXT NOT NULL,
    turn INTEGER NOT NULL,
    role TEXT NOT NULL,
    text TEXT NOT NULL,
    UNIQUE (conversation, key)
);
INSERT INTO "messages" VALUES(1,1,'ccb47fb8-02a7-47ee-a23f-d26f4d1eaf2d',1,'user','hello there');
INSERT INTO "messages" VALUES(2,1,'7e3ff6dd-27da-4f2f-9052-4912133eb60a 0',1,'agent','ok');
INSERT INTO "messages" VALUES(3,1,'9333100a-e0da-4855-bd43-716486cf0e40',2,'user','Round the total to cents');
INSERT INTO "messages" VALUES(4,1,'3faa32b2-30c5-4a67-b211-83ded3a904c0 0',2,'agent','Fixed.');
INSERT INTO "messages" VALUES(5,1,'efc2abbf-bbf8-4952-b1c6-2f20652e37a3',3,'user','Write the release notes and changelog entry for version 2.4');
INSERT INTO "messages" VALUES(6,1,'5dc3e232-2cad-4037-9bec-cc240ef76d39 0',3,'agent','ok');
INSERT INTO "messages" VALUES(7,1,'c2f43a6a-dbff-49ba-9318-c207e5dded07',4,'user','Tidy the imports');
INSERT INTO "messages" VALUES(8,1,'c149b565-a482-4a4d-85de-c05dcea7353e 0',4,'agent','ok');
CREATE TABLE steps (
    id INTEGER PRIMARY KEY,
    conversation INTEGER NOT NULL,
    key TEXT NOT NULL,
    turn INTEGER NOT NULL,
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    job TEXT,
    state TEXT NOT NULL DEFAULT 'attempted',
    UNIQUE (conversation, key)
);
INSERT INTO "steps" VALUES(1,1,'toolu_54e5ea1bc7af4504aff2e69e',2,'command','echo 3 tests failed',NULL,'succeeded');
CREATE TABLE turns (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation INTEGER NOT NULL,
    key TEXT NOT NULL,
    at TEXT NOT NULL,
    follows TEXT,
    position INTEGER NOT NULL DEFAULT 0,
    is_interrupted INTEGER NOT NULL DEFAULT 0,
    is_undone INTEGER NOT NULL DEFAULT 0,
    UNIQUE (conversation, key)
);
INSERT INTO "turns" VALUES(1,1,'ccb47fb8-02a7-47ee-a23f-d26f4d1eaf2d','2027-01-03T01:58:58.561Z','None',0,0,0);
INSERT INTO "turns" VALUES(2,1,'9333100a-e0da-4855-bd43-716486cf0e40','2027-01-03T01:59:02.633Z','8595f220-8c63-4273-914b-fd5b8d6f2f8e',0,0,0);
INSERT INTO "turns" VALUES(3,1,'efc2abbf-bbf8-4952-b1c6-2f20652e37a3','2027-01-03T01:59:02.776Z','c5f68fe9-9d60-43b7-bae9-547e53eaa10a',0,0,0);
INSERT INTO "turns" VALUES(4,1,'c2f43a6a-dbff-49ba-9318-c207e5dded07','2027-01-03T01:59:02.952Z','75896441-cb66-45ec-877c-18b060ac667d',0,0,0);
CREATE INDEX messages_by_turn ON messages (turn);
CREATE INDEX calls_by_turn ON calls (turn);
CREATE TRIGGER turn_deleted AFTER DELETE ON turns BEGIN
    DELETE FROM messages WHERE turn = old.id;
    DELETE FROM calls WHERE turn = old.id;
END;
CREATE INDEX steps_by_turn ON steps (turn);
CREATE INDEX steps_running ON steps (job) WHERE state = 'running';
CREATE TRIGGER steps_of_turn_deleted AFTER DELETE ON turns BEGIN
    DELETE FROM steps WHERE turn = old.id;
END;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('conversations',1);
INSERT INTO "sqlite_sequence" VALUES('turns',4);
INSERT INTO "sqlite_sequence" VALUES('calls',1);
COMMIT;
PRAGMA user_version = 4;
