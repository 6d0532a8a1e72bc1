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
INSERT INTO "audits" VALUES(1,@NOW@+0.873,'claude','@PROJECT@','first',1,'user_input','local','advised',NULL,'Write the release notes and changelog entry for version 2.4',7.11860780999813869129e+02,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "audits" VALUES(2,@NOW@+1.099,'claude','@PROJECT@','first',1,'turn_end','local','clear',NULL,NULL,6.18260279998139594681e+01,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "audits" VALUES(3,@NOW@+1.111,'claude','@PROJECT@','first',2,'user_input','skip','skipped','one of Spotter''s commands',NULL,1.47065999954065773636e-01,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "audits" VALUES(4,@NOW@+1.246,'claude','@PROJECT@','first',2,'turn_end','skip','skipped','one of Spotter''s commands',NULL,2.06026000114434282295e-01,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "audits" VALUES(5,@NOW@+1.251,'claude','@PROJECT@','first',3,'user_input','skip','skipped','one of Spotter''s commands',NULL,1.17129000045679276809e-01,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "audits" VALUES(6,@NOW@+1.386,'claude','@PROJECT@','first',3,'turn_end','skip','skipped','one of Spotter''s commands',NULL,1.57976000082271639257e-01,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "audits" VALUES(7,@NOW@+1.387,'claude','@PROJECT@','first',4,'user_input','skip','skipped','one of Spotter''s commands',NULL,1.11940000124377547763e-01,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "audits" VALUES(8,@NOW@+1.522,'claude','@PROJECT@','first',4,'turn_end','skip','skipped','one of Spotter''s commands',NULL,2.11276000072757597081e-01,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "audits" VALUES(9,@NOW@+1.525,'claude','@PROJECT@','first',5,'user_input','skip','skipped','paused',NULL,5.77522999947177595458e-01,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "audits" VALUES(10,@NOW@+1.661,'claude','@PROJECT@','first',5,'turn_end','skip','skipped','paused',NULL,1.65670000114914728328e-01,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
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
INSERT INTO "findings" VALUES(1,1,@NOW@+0.874,'claude','@PROJECT@','first','',1,'user_input','release-notes','skill','local',9.96536195278167724609e-01,'its description matches the request (write, release, notes, changelog, entry, version)','shown',0.0,1,'ignored',0,NULL,NULL);
CREATE TABLE hooks_seen (
    host TEXT NOT NULL,
    project TEXT NOT NULL,
    hook TEXT NOT NULL,
    seen_at REAL NOT NULL,
    PRIMARY KEY (host, project, hook)
);
INSERT INTO "hooks_seen" VALUES('claude','@PROJECT@','PromptSubmitted',@NOW@+0.024);
INSERT INTO "hooks_seen" VALUES('claude','@PROJECT@','TurnEnded',@NOW@+0.966);
CREATE TABLE lessons (
    turn INTEGER PRIMARY KEY,
    project TEXT NOT NULL,
    terms TEXT NOT NULL,
    vector BLOB
);
INSERT INTO "lessons" VALUES(1,'@PROJECT@','changelog entri note releas version write',X'88282029BC2D10AAD52C91A9B725EF205FAABC2E9D2AE0A656AAB8A253297626F0A214A7A91DB32A122BD8A3D11FC52A112A08A23CA8B02019A523A8BEACCF2D709E969E9D28A8ACBF2D5F1DAF28B4203AA8C2996A241828DEA7EBA264A74AA419A5E7292E1C35A15EA621AD7025B726D724732D66A6D2A3A82E9DA1C9A7672488A671A4F62C0D9D7E2B66A8AFACFD2B221C05AF78A879AC6422C22A2EA4A2AE2129CB22189D39001CAC2EA63729B2A8722B58A40F2186AA1F2E8723D5ADCE24A9ABE6279A2E4B2D172A642231A59D1D2826AD917D28569E55A036292F291B8F4BAA849FB12A1BA2CCA8A72B31A96729472FD32602A58FAADDAD2DAAA9A20080352CAD2B1F1C3827B42CD32048A3E4A3D1A914AB83A668AC39A64DA59222EEAEBFA9782DAF30732DCD1C359B74A880A0BA2CA22BA8294EADFC22539C9CA312A1A6A581AAA69EB5AB75AC85AC779468AE9F235DA473ACADAA592CCD28D7A91E2BA2300EAE39A21F28DCABF5A82BA797AD6428EBAD4A2780A7102C262C2DA61CA756A239208B9E05AE42A5ACA8EDAEADAA72A4BA24D89E2CA1C9A48427FD27F9A82DAC0E223CA9842A042A82A3AD2C78274D29842C3FAA0A29C9A2DA1C9D280080A7A81C0DAAA71AA6AFA96C1FA6A8452F412C4D276C2C75A4B7A9EB9FB51C461E0BAAB6A58FAAFC98B124BB2CFBA7162CC22A34AD712F152CCA20B7AE3B28D6AB47B09120802BDAADF0258FAC21AB672D4C27CB2A1A2C52282DA4A799602C451E9CA601A3262BBEAE7B2DEFA9B924982BD92B89AA04A6A9A2BDA80125DF2B1C250F2AFEA98BABA7284DABAC29BCA5BCB004A4A4A96B2837A5D9ABBFAC37A817AAA2ACAB277A2C7A285A9929ADB82AA72B122C35A945AE3A2AFE280D225CA400805AAC4724D829C72C3B2E362B76AB32273F1493290DAD27187AA7459FDC23742683A44628BBA8EEAE5A913823CD271FAEE6A4CCA878244324C1AA48205622F62C3B2C089A12261BAA91A10A2C712E102C7494A2A24523E12BF8AB7DAACAAA66AE4FA86FA9F3AA1D2A0B229329CF292C2ED41F2F21892CD9AA3D2D8D9EE5237627');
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
INSERT INTO "once" VALUES('seeds','sown claude @PROJECT@',@NOW@+1.100);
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
INSERT INTO "rules" VALUES('@PROJECT@','pause','',NULL);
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
    said_at REAL NOT NULL,
    PRIMARY KEY (conversation, number)
);
INSERT INTO "standing" VALUES('first',1,'Never touch legacy.py',1,@NOW@+1.111);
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
INSERT INTO "turns" VALUES(1,'claude','@PROJECT@','first','','',@NOW@+0.155,@NOW@+0.969,'[]','[]',0,1);
INSERT INTO "turns" VALUES(2,'claude','@PROJECT@','first','','',@NOW@+1.110,@NOW@+1.181,'[]','[]',0,1);
INSERT INTO "turns" VALUES(3,'claude','@PROJECT@','first','','',@NOW@+1.250,@NOW@+1.321,'[]','[]',0,1);
INSERT INTO "turns" VALUES(4,'claude','@PROJECT@','first','','',@NOW@+1.387,@NOW@+1.457,'[]','[]',0,1);
INSERT INTO "turns" VALUES(5,'claude','@PROJECT@','first','','',@NOW@+1.524,@NOW@+1.596,'[]','[]',0,1);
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
CREATE INDEX lessons_by_project ON lessons (project, turn)
;
CREATE INDEX past_lessons_by_project ON past_lessons (project, asked_at);
CREATE INDEX findings_marked ON findings (feedback_at) WHERE feedback_at IS NOT NULL
;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('turns',5);
INSERT INTO "sqlite_sequence" VALUES('audits',10);
INSERT INTO "sqlite_sequence" VALUES('findings',1);
COMMIT;
PRAGMA user_version = 6;
