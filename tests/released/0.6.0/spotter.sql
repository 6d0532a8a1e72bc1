BEGIN TRANSACTION;
CREATE TABLE audits (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    created_at REAL NOT NULL,
    host TEXT NOT NULL,
    project TEXT NOT NULL,
    conversation TEXT NOT NULL,
    turn INTEGER,
    stage TEXT NOT NULL,
    route TEXT NOT NULL,
    outcome TEXT NOT NULL,
    detail TEXT,
    excerpt TEXT,
    local_ms REAL NOT NULL,
    judge TEXT,
    judge_ms REAL,
    input_tokens INTEGER,
    output_tokens INTEGER,
    cost_usd REAL
, judge_way TEXT, waited_ms REAL, unsaid TEXT);
INSERT INTO "audits" VALUES(1,@NOW@+0.000,'claude','@PROJECT@','6e4f3371-ac98-482c-a849-b031cb6506a5',1,'user_input','background','clear',NULL,NULL,5.29337699999814503826e+01,'haiku',8.63789330001054622698e+01,100,10,NULL,'host',NULL,NULL);
INSERT INTO "audits" VALUES(2,@NOW@+0.246,'claude','@PROJECT@','6e4f3371-ac98-482c-a849-b031cb6506a5',1,'turn_end','skip','skipped','trivial_reply',NULL,7.6036709999698359752e+00,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "audits" VALUES(3,@NOW@+3.192,'claude','@PROJECT@','6e4f3371-ac98-482c-a849-b031cb6506a5',2,'user_input','background','clear',NULL,NULL,2.50536699991243949625e+00,'haiku',1.72001440000713046174e+01,100,10,NULL,'host',NULL,NULL);
INSERT INTO "audits" VALUES(4,@NOW@+3.335,'claude','@PROJECT@','6e4f3371-ac98-482c-a849-b031cb6506a5',3,'user_input','wait','advised',NULL,'Write the release notes and changelog entry for version 2.4',3.56353500001205247826e+00,'haiku',4.87623190001613693311e+01,100,10,NULL,'host',5.41335790001085115363e+01,NULL);
INSERT INTO "audits" VALUES(5,@NOW@+3.383,'claude','@PROJECT@','6e4f3371-ac98-482c-a849-b031cb6506a5',2,'turn_end','skip','skipped','trivial_reply',NULL,2.7790549997916969005e+00,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "audits" VALUES(6,@NOW@+3.504,'claude','@PROJECT@','6e4f3371-ac98-482c-a849-b031cb6506a5',3,'turn_end','skip','skipped','trivial_reply',NULL,4.79053500021109357476e+00,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "audits" VALUES(7,@NOW@+3.513,'claude','@PROJECT@','6e4f3371-ac98-482c-a849-b031cb6506a5',4,'user_input','background','clear',NULL,NULL,2.65584099997795419767e+00,'haiku',1.70632599999862577533e+01,100,10,NULL,'host',NULL,NULL);
INSERT INTO "audits" VALUES(8,@NOW@+3.675,'claude','@PROJECT@','6e4f3371-ac98-482c-a849-b031cb6506a5',4,'turn_end','background','clear',NULL,NULL,2.92359100012618,'haiku',1.65050829998563131084e+01,100,10,NULL,'host',NULL,NULL);
CREATE TABLE back_offs (
    key TEXT PRIMARY KEY,
    failures INTEGER NOT NULL,
    called_off INTEGER NOT NULL,
    unanswered_seconds REAL NOT NULL,
    retry_at REAL NOT NULL,
    changed_at REAL NOT NULL
);
CREATE TABLE findings (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    audit INTEGER NOT NULL REFERENCES audits (id),
    created_at REAL NOT NULL,
    host TEXT NOT NULL,
    project TEXT NOT NULL,
    conversation TEXT NOT NULL,
    agent TEXT NOT NULL,
    turn INTEGER NOT NULL,
    stage TEXT NOT NULL,
    tool TEXT NOT NULL,
    kind TEXT NOT NULL,
    source TEXT NOT NULL,
    score REAL NOT NULL,
    reason TEXT,
    delivery TEXT NOT NULL DEFAULT 'queued',
    holdout REAL NOT NULL DEFAULT 0,
    in_context INTEGER NOT NULL DEFAULT 0,
    outcome TEXT NOT NULL DEFAULT 'pending',
    was_sent INTEGER NOT NULL DEFAULT 0,
    feedback TEXT,
    feedback_at REAL
, later_steps TEXT NOT NULL DEFAULT '[]', private_reason TEXT);
INSERT INTO "findings" VALUES(1,4,@NOW@+3.387,'claude','@PROJECT@','6e4f3371-ac98-482c-a849-b031cb6506a5','',3,'user_input','release-notes','skill','judge',9.97370302677154541015e-01,'it fits','shown',0.0,1,'ignored',0,NULL,NULL,'[]','');
CREATE TABLE hooks_seen (
    host TEXT NOT NULL,
    project TEXT NOT NULL,
    hook TEXT NOT NULL,
    seen_at REAL NOT NULL,
    PRIMARY KEY (host, project, hook)
);
INSERT INTO "hooks_seen" VALUES('claude','@PROJECT@','PromptSubmitted',@NOW@+-0.082);
INSERT INTO "hooks_seen" VALUES('claude','@PROJECT@','TurnEnded',@NOW@+0.162);
INSERT INTO "hooks_seen" VALUES('claude','@PROJECT@','ToolsCalled',@NOW@+3.264);
INSERT INTO "hooks_seen" VALUES('claude','@PROJECT@','CommandRun',@NOW@+3.455);
CREATE TABLE lessons (
    turn INTEGER PRIMARY KEY,
    project TEXT NOT NULL,
    terms TEXT NOT NULL,
    vector BLOB
);
INSERT INTO "lessons" VALUES(1,'@PROJECT@','hello',NULL);
INSERT INTO "lessons" VALUES(2,'@PROJECT@','cent round total',NULL);
INSERT INTO "lessons" VALUES(3,'@PROJECT@','changelog entri note releas version write',NULL);
INSERT INTO "lessons" VALUES(4,'@PROJECT@','import tidi',NULL);
CREATE TABLE notices (
    scope TEXT NOT NULL,
    topic TEXT NOT NULL,
    text TEXT NOT NULL,
    created_at REAL NOT NULL,
    told INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (scope, topic)
);
CREATE TABLE once (
    conversation TEXT NOT NULL,
    key TEXT NOT NULL,
    created_at REAL NOT NULL,
    PRIMARY KEY (conversation, key)
);
CREATE TABLE past_conversations (
    transcript TEXT PRIMARY KEY,
    stamp TEXT NOT NULL,
    since REAL NOT NULL,
    read_at REAL NOT NULL,
    record TEXT NOT NULL
);
CREATE TABLE past_lessons (
    project TEXT NOT NULL,
    asked_at REAL NOT NULL,
    terms TEXT NOT NULL,
    vector BLOB,
    used TEXT NOT NULL
);
CREATE TABLE past_verdicts (
    turn TEXT NOT NULL,
    tool TEXT NOT NULL,
    is_confirmed INTEGER NOT NULL,
    judged_at REAL NOT NULL,
    PRIMARY KEY (turn, tool)
);
CREATE TABLE pauses (
    project TEXT NOT NULL,
    since REAL NOT NULL,
    until REAL
);
CREATE TABLE probes (
    fingerprint TEXT PRIMARY KEY,
    attempted_at REAL NOT NULL,
    listed_at REAL,
    failure TEXT,
    sought TEXT NOT NULL,
    instructions TEXT NOT NULL,
    tools TEXT NOT NULL
);
CREATE TABLE rules (
    project TEXT NOT NULL,
    action TEXT NOT NULL,
    pattern TEXT NOT NULL,
    until REAL,
    PRIMARY KEY (project, action, pattern)
);
INSERT INTO "rules" VALUES('@PROJECT@','mute','database-migration',NULL);
CREATE TABLE second_passes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    created_at REAL NOT NULL,
    findings TEXT NOT NULL,
    record TEXT NOT NULL
);
CREATE TABLE seen_tools (
    host TEXT NOT NULL,
    folder TEXT NOT NULL,
    seen_at REAL NOT NULL,
    tools TEXT NOT NULL,
    PRIMARY KEY (host, folder)
);
CREATE TABLE standing (
    conversation TEXT NOT NULL,
    number INTEGER NOT NULL,
    text TEXT NOT NULL,
    was_asked_for INTEGER NOT NULL,
    said_at REAL NOT NULL, is_private INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (conversation, number)
);
INSERT INTO "standing" VALUES('6e4f3371-ac98-482c-a849-b031cb6506a5',1,'Never rename the orders table.',1,@NOW@+3.459,0);
CREATE TABLE turns (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    host TEXT NOT NULL,
    project TEXT NOT NULL,
    conversation TEXT NOT NULL,
    agent TEXT NOT NULL,
    key TEXT NOT NULL,
    started_at REAL NOT NULL,
    ended_at REAL,
    used TEXT NOT NULL DEFAULT '[]',
    chosen TEXT NOT NULL DEFAULT '[]',
    acted INTEGER NOT NULL DEFAULT 0,
    left_open INTEGER NOT NULL DEFAULT 1
, loaded TEXT NOT NULL DEFAULT '[]');
INSERT INTO "turns" VALUES(1,'claude','@PROJECT@','6e4f3371-ac98-482c-a849-b031cb6506a5','','556c1f3a-87f8-4685-886f-9a59dee0fd4e',@NOW@+-0.000,@NOW@+0.165,'[]','[]',0,1,'[]');
INSERT INTO "turns" VALUES(2,'claude','@PROJECT@','6e4f3371-ac98-482c-a849-b031cb6506a5','','0e0924b7-ae86-4259-86bb-45648486095f',@NOW@+3.191,@NOW@+3.311,'[]','[]',1,0,'[]');
INSERT INTO "turns" VALUES(3,'claude','@PROJECT@','6e4f3371-ac98-482c-a849-b031cb6506a5','','c7a725ef-7745-4156-a024-cb96b1e15301',@NOW@+3.334,@NOW@+3.430,'[]','["skill:release-notes"]',0,1,'[]');
INSERT INTO "turns" VALUES(4,'claude','@PROJECT@','6e4f3371-ac98-482c-a849-b031cb6506a5','','28b8cfe6-3183-4f97-90e4-7589c552e4ae',@NOW@+3.513,@NOW@+3.605,'[]','[]',0,1,'[]');
CREATE INDEX turns_by_conversation ON turns (conversation, agent, id);
CREATE INDEX audits_by_time ON audits (created_at);
CREATE INDEX audits_by_turn ON audits (turn);
CREATE INDEX audits_judged ON audits (created_at) WHERE judge IS NOT NULL;
CREATE INDEX findings_by_conversation ON findings (conversation, agent, turn);
CREATE INDEX findings_pending ON findings (conversation) WHERE outcome = 'pending';
CREATE INDEX findings_by_tool ON findings (project, tool, created_at);
CREATE INDEX findings_by_audit ON findings (audit);
CREATE INDEX lessons_by_project ON lessons (project, turn)
;
CREATE INDEX past_lessons_by_project ON past_lessons (project, asked_at);
CREATE INDEX findings_marked ON findings (feedback_at) WHERE feedback_at IS NOT NULL
;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('turns',4);
INSERT INTO "sqlite_sequence" VALUES('audits',8);
INSERT INTO "sqlite_sequence" VALUES('findings',1);
COMMIT;
PRAGMA user_version = 10;
