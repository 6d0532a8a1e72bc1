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
);
INSERT INTO "audits" VALUES(1,@NOW@+0.363,'claude','@PROJECT@','first',1,'user_input','local','advised',NULL,'Write the release notes and changelog entry for version 2.4',2.98268370000187132973e+02,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "audits" VALUES(2,@NOW@+1.118,'claude','@PROJECT@','first',1,'turn_end','local','clear',NULL,NULL,1.01466393000009702518e+02,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "audits" VALUES(3,@NOW@+1.292,'claude','@PROJECT@','first',2,'user_input','local','clear',NULL,NULL,2.26217159997759154066e+01,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "audits" VALUES(4,@NOW@+1.522,'claude','@PROJECT@','first',2,'turn_end','local','clear',NULL,NULL,8.25692339994930080138e+01,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "audits" VALUES(5,@NOW@+1.818,'claude','@PROJECT@','second',3,'user_input','local','clear',NULL,NULL,7.05691799976193578913e+00,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "audits" VALUES(6,@NOW@+2.016,'claude','@PROJECT@','second',3,'turn_end','local','clear',NULL,NULL,6.48839369996494497172e+01,NULL,NULL,NULL,NULL,NULL);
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
);
INSERT INTO "findings" VALUES(1,1,@NOW@+0.364,'claude','@PROJECT@','first','',1,'user_input','release-notes','skill','local',9.56859767436981201171e-01,'its description matches the request (write, release, notes, changelog, entry, version)','shown',0.0,1,'ignored',0,'useful',@NOW@+3.248);
CREATE TABLE hooks_seen (
    host TEXT NOT NULL,
    project TEXT NOT NULL,
    hook TEXT NOT NULL,
    seen_at REAL NOT NULL,
    PRIMARY KEY (host, project, hook)
);
INSERT INTO "hooks_seen" VALUES('claude','@PROJECT@','PromptSubmitted',@NOW@+0.015);
INSERT INTO "hooks_seen" VALUES('claude','@PROJECT@','TurnEnded',@NOW@+0.954);
INSERT INTO "hooks_seen" VALUES('claude','@PROJECT@','ConversationLeft',@NOW@+1.685);
INSERT INTO "hooks_seen" VALUES('claude','@PROJECT@','ContextReset',@NOW@+1.747);
CREATE TABLE notices (
    scope TEXT NOT NULL,
    topic TEXT NOT NULL,
    text TEXT NOT NULL,
    created_at REAL NOT NULL,
    told INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (scope, topic)
);
INSERT INTO "notices" VALUES('first','note personal/lock ','',@NOW@+1.313,1);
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
INSERT INTO "second_passes" VALUES(1,@NOW@+4.356,'[1]','{"workflow":"review","status":"dry-run","findings":["1"],"host_agent":"unknown"}');
CREATE TABLE seen_tools (
    host TEXT NOT NULL,
    folder TEXT NOT NULL,
    seen_at REAL NOT NULL,
    tools TEXT NOT NULL,
    PRIMARY KEY (host, folder)
);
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
);
INSERT INTO "turns" VALUES(1,'claude','@PROJECT@','first','','',@NOW@+0.063,@NOW@+0.954,'[]','[]',0,1);
INSERT INTO "turns" VALUES(2,'claude','@PROJECT@','first','','',@NOW@+1.269,@NOW@+1.377,'[]','[]',0,1);
INSERT INTO "turns" VALUES(3,'claude','@PROJECT@','second','','',@NOW@+1.810,@NOW@+1.890,'[]','[]',0,1);
CREATE TABLE vectors (
    digest BLOB PRIMARY KEY,
    created_at REAL NOT NULL,
    vector BLOB NOT NULL
);
CREATE INDEX turns_by_conversation ON turns (conversation, agent, id);
CREATE INDEX audits_by_time ON audits (created_at);
CREATE INDEX audits_by_turn ON audits (turn);
CREATE INDEX audits_judged ON audits (created_at) WHERE judge IS NOT NULL;
CREATE INDEX findings_by_conversation ON findings (conversation, agent, turn);
CREATE INDEX findings_pending ON findings (conversation) WHERE outcome = 'pending';
CREATE INDEX findings_by_tool ON findings (project, tool, created_at);
CREATE INDEX findings_by_audit ON findings (audit);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('turns',3);
INSERT INTO "sqlite_sequence" VALUES('audits',6);
INSERT INTO "sqlite_sequence" VALUES('findings',1);
INSERT INTO "sqlite_sequence" VALUES('second_passes',1);
COMMIT;
PRAGMA user_version = 1;
