"""An invented month of audits, for the report's tests and the guide's screenshot."""

import random
import time

from spotter.model import Advice, Tool, Usage
from spotter.store import audits, findings, turns

REQUESTS = {
    "mcp__memory__add_observations": "Remember that staging uses the old schema until March",
    "release-notes": "Write up what changed in 2.4",
    "mcp__browser__take_screenshot": "Does the cart page still look right?",
    "security-auditor": "Check the login code before we merge",
    "database-migration": "Add an index on orders.customer_id",
}


def invent_history(db, project, requests=REQUESTS, count=900, share_advised=0.2, days=29):
    rng = random.Random(1)
    for number in range(count):
        at = time.time() - days * 86400 * (1 - number / count) ** 1.2
        turn = turns.start(db, "claude", project, "example", "", "")
        route = "wait" if rng.random() < 0.12 else "background"
        audit = audits.add(
            db, turn, stage="user_input", route=route, outcome="pending", local_ms=rng.uniform(3, 9), judge="haiku"
        )
        is_advised, usage = rng.random() < share_advised, Usage(rng.randint(1500, 3000), 20, 0.0003)
        audits.finish(db, audit, "advised" if is_advised else "clear", judge_ms=rng.uniform(900, 2400))
        audits.set_usage(db, audit, usage, "host")
        db.update("audits", audit, created_at=at)
        if is_advised:
            (tool,) = rng.choices(list(requests), range(len(requests), 0, -1))
            audits.set_excerpt(db, audit, requests[tool])
            kind = "mcp" if tool.startswith("mcp__") else "agent" if tool.endswith("auditor") else "skill"
            findings.add(
                db, turn, audit, "user_input", Advice(Tool(tool, kind, tool, ""), 0.8, "judge", "It fits."), True
            )
            is_shown = rng.random() > 0.25
            outcome = "adopted" if rng.random() < (0.66 if is_shown else 0.3) else "ignored"
            delivery = "shown" if is_shown else "withheld"
            db.update(
                "findings",
                findings.newest(db, limit=1)[0].id,
                created_at=at,
                delivery=delivery,
                outcome=outcome,
                holdout=0.25,
            )
