"""The schema. Its version is the number of migrations applied; never edit one that was released."""

_INITIAL = """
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
CREATE INDEX turns_by_conversation ON turns (conversation, agent, id);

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
CREATE INDEX audits_by_time ON audits (created_at);
CREATE INDEX audits_by_turn ON audits (turn);
CREATE INDEX audits_judged ON audits (created_at) WHERE judge IS NOT NULL;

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
CREATE INDEX findings_by_conversation ON findings (conversation, agent, turn);
CREATE INDEX findings_pending ON findings (conversation) WHERE outcome = 'pending';
CREATE INDEX findings_by_tool ON findings (project, tool, created_at);
CREATE INDEX findings_by_audit ON findings (audit);

CREATE TABLE second_passes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    created_at REAL NOT NULL,
    findings TEXT NOT NULL,
    record TEXT NOT NULL
);

CREATE TABLE rules (
    project TEXT NOT NULL,
    action TEXT NOT NULL,
    pattern TEXT NOT NULL,
    until REAL,
    PRIMARY KEY (project, action, pattern)
);

CREATE TABLE notices (
    scope TEXT NOT NULL,
    topic TEXT NOT NULL,
    text TEXT NOT NULL,
    created_at REAL NOT NULL,
    told INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (scope, topic)
);

CREATE TABLE hooks_seen (
    host TEXT NOT NULL,
    project TEXT NOT NULL,
    hook TEXT NOT NULL,
    seen_at REAL NOT NULL,
    PRIMARY KEY (host, project, hook)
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

CREATE TABLE seen_tools (
    host TEXT NOT NULL,
    folder TEXT NOT NULL,
    seen_at REAL NOT NULL,
    tools TEXT NOT NULL,
    PRIMARY KEY (host, folder)
);

CREATE TABLE vectors (
    digest BLOB PRIMARY KEY,
    created_at REAL NOT NULL,
    vector BLOB NOT NULL
);
"""

_ONCE = """
CREATE TABLE once (
    conversation TEXT NOT NULL,
    key TEXT NOT NULL,
    created_at REAL NOT NULL,
    PRIMARY KEY (conversation, key)
);
INSERT INTO once SELECT scope, topic, created_at FROM notices WHERE text = '';
DELETE FROM notices WHERE text = ''
"""

_ACCOUNT = """
ALTER TABLE audits ADD COLUMN judge_way TEXT;
ALTER TABLE audits ADD COLUMN waited_ms REAL;
ALTER TABLE audits ADD COLUMN unsaid TEXT;
UPDATE audits SET waited_ms = min(judge_ms, 3000) WHERE route = 'wait'
"""

_LESSONS = """
CREATE TABLE lessons (
    turn INTEGER PRIMARY KEY,
    project TEXT NOT NULL,
    terms TEXT NOT NULL,
    vector BLOB
);
CREATE INDEX lessons_by_project ON lessons (project, turn)
"""

_STANDING = """
CREATE TABLE standing (
    conversation TEXT NOT NULL,
    number INTEGER NOT NULL,
    text TEXT NOT NULL,
    was_asked_for INTEGER NOT NULL,
    said_at REAL NOT NULL,
    PRIMARY KEY (conversation, number)
)
"""

_HISTORY = """
CREATE TABLE past_conversations (
    transcript TEXT PRIMARY KEY,
    stamp TEXT NOT NULL,
    since REAL NOT NULL,
    read_at REAL NOT NULL,
    record TEXT NOT NULL
);

CREATE TABLE past_verdicts (
    turn TEXT NOT NULL,
    tool TEXT NOT NULL,
    is_confirmed INTEGER NOT NULL,
    judged_at REAL NOT NULL,
    PRIMARY KEY (turn, tool)
);

CREATE TABLE past_lessons (
    project TEXT NOT NULL,
    asked_at REAL NOT NULL,
    terms TEXT NOT NULL,
    vector BLOB,
    used TEXT NOT NULL
);
CREATE INDEX past_lessons_by_project ON past_lessons (project, asked_at);

CREATE INDEX findings_marked ON findings (feedback_at) WHERE feedback_at IS NOT NULL
"""

# Earlier pauses have no recorded start. They show in the audits that they skipped, and in the rules still in force.
_PAUSES = """
CREATE TABLE pauses (
    project TEXT NOT NULL,
    since REAL NOT NULL,
    until REAL
);
INSERT INTO pauses SELECT project, created_at - 30, created_at + 30 FROM audits WHERE detail = 'paused';
INSERT INTO pauses
    SELECT project, (SELECT coalesce(max(created_at), 0) FROM audits
                     WHERE route != 'skip' AND rules.project IN (audits.project, '')), until
    FROM rules WHERE action = 'pause';
ALTER TABLE standing ADD is_private INTEGER NOT NULL DEFAULT 0;

CREATE TABLE back_offs (
    key TEXT PRIMARY KEY,
    failures INTEGER NOT NULL,
    called_off INTEGER NOT NULL,
    unanswered_seconds REAL NOT NULL,
    retry_at REAL NOT NULL,
    changed_at REAL NOT NULL
)
"""

# A lesson's vector now follows from its terms. `DROP COLUMN` would need SQLite 3.35.
_NO_VECTORS = """
DROP TABLE vectors;
UPDATE lessons SET vector = NULL;
UPDATE past_lessons SET vector = NULL
"""

# Reasons used to be stored in these words.
_CODES = {
    "machine text": "machine_text",
    "one of Spotter's commands": "own_command",
    "a typed command": "typed_command",
    "a bare follow-up with nothing left open": "bare_follow_up",
    "a trivial reply": "trivial_reply",
    "the catalog is being indexed": "indexing",
    "the catalog is empty": "empty_catalog",
    "no tool is left to advise": "no_tool_left",
    "the judge is backing off": "backing_off",
    "the judge's budget is spent": "budget_spent",
    "the judge had yet to answer earlier calls": "judge_busy",
    "the judge declined to answer": "judge_declined",
    "the turn was over before the judge could answer": "too_late",
    "the conversation ended": "host_left",
    "the judge said no": "overruled",
    "it went unwanted on earlier prompts like this one": "unwanted_before",
    "already used": "already_used",
    "another tool did its job": "job_done",
    "named recently": "named_recently",
    "often ignored, or marked wrong": "often_ignored",
}


def _replace_with_code(wording: str, code: str) -> str:
    """SQL that replaces a reason's wording. `detail` may join several; in `unsaid`, only values change."""
    wording = wording.replace("'", "''")
    return f"""UPDATE audits SET detail = replace(detail, '{wording}', '{code}') WHERE instr(detail, '{wording}');
        UPDATE audits SET unsaid = replace(unsaid, ': "{wording}"', ': "{code}"') WHERE instr(unsaid, '{wording}')"""


_REASON_CODES = ";".join(_replace_with_code(wording, code) for wording, code in _CODES.items())

_IN_TURN = """
ALTER TABLE turns ADD COLUMN loaded TEXT NOT NULL DEFAULT '[]';
ALTER TABLE findings ADD COLUMN later_steps TEXT NOT NULL DEFAULT '[]';
ALTER TABLE findings ADD COLUMN private_reason TEXT
"""

_WITHDRAWALS = """
CREATE TABLE withdrawals (
    conversation TEXT NOT NULL,
    since REAL NOT NULL,
    until REAL NOT NULL
);
CREATE INDEX withdrawals_by_conversation ON withdrawals (conversation);
ALTER TABLE standing ADD COLUMN typed_at REAL NOT NULL DEFAULT 0
"""

# The calls that no hook made, such as those of `history --judge` and `eval`. A hook's call is in `audits`.
_OTHER_JUDGE_CALLS = """
CREATE TABLE other_judge_calls (
    created_at REAL NOT NULL,
    project TEXT NOT NULL,
    input_tokens INTEGER,
    output_tokens INTEGER,
    cost_usd REAL
)
"""

_FIRINGS = """
CREATE TABLE firings (
    turn INTEGER NOT NULL,
    rule TEXT NOT NULL,
    use TEXT NOT NULL,
    project TEXT NOT NULL,
    created_at REAL NOT NULL,
    call TEXT NOT NULL DEFAULT 'none',
    was_withheld INTEGER NOT NULL,
    was_turned_back INTEGER NOT NULL DEFAULT 0,
    used TEXT,
    PRIMARY KEY (turn, rule)
);
ALTER TABLE turns ADD COLUMN remembered TEXT NOT NULL DEFAULT '[]'
"""

_ALWAYS = """
CREATE TABLE always (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    repository TEXT NOT NULL,
    text TEXT NOT NULL,
    is_private INTEGER NOT NULL
);
ALTER TABLE standing ADD COLUMN always_id INTEGER
"""

MIGRATIONS = (
    *(_INITIAL, _ONCE, _ACCOUNT, _LESSONS, _STANDING, _HISTORY, _PAUSES, _NO_VECTORS, _REASON_CODES, _IN_TURN),
    *(_WITHDRAWALS, _OTHER_JUDGE_CALLS, _FIRINGS, _ALWAYS),
)
