from rig.conversation import Conversation
from rig.examples import MAYBE_RELEASE, ORDINARY, TICKET, WANTS_MIGRATION, WANTS_RELEASE
from rig.worker import Worker


def outcomes(box):
    return [finding["outcome"] for finding in reversed(box.cli_json("findings", "list"))]


def test_a_turn_that_never_stops_closes_at_the_next_prompt(box, talk):
    talk.prompt(WANTS_RELEASE)
    talk.turn(WANTS_MIGRATION)
    assert outcomes(box) == ["unknown", "ignored"]


def test_each_audit_records_its_route_time_and_tokens(box, talk):
    talk.turn(WANTS_RELEASE)
    talk.prompt("/help")
    advised, clear, skipped = box.rows("SELECT * FROM audits")
    assert [row["outcome"] for row in (advised, clear, skipped)] == ["advised", "clear", "skipped"]
    assert (advised["route"], advised["input_tokens"], advised["output_tokens"]) == ("wait", 120, 8)
    assert advised["local_ms"] > 0
    assert advised["judge_ms"] > 0


def test_a_queued_finding_expires_after_half_an_hour(box, talk, judge):
    judge.for_reply = ["security-auditor"]
    talk.turn(ORDINARY)
    box.rows("UPDATE findings SET created_at = created_at - 1801")
    assert talk.prompt(ORDINARY) == ""
    assert outcomes(box) == ["expired"]


def test_a_late_verdict_for_a_tool_already_called_goes_unsaid(box, talk, judge):
    judge.for_prompt = ["release-notes"]
    assert talk.prompt(ORDINARY) == ""
    box.wait_for_audits(1)
    assert talk.call("Skill", skill="release-notes") == ""
    assert outcomes(box) == ["expired"]


def test_a_new_worker_carries_on_the_turn(box, talk, judge):
    talk.prompt(WANTS_RELEASE)
    talk.call("Skill", skill="release-notes")
    Conversation(Worker(box), box.project, "conversation-0").stop(prompt_id=talk.turn_key)
    assert judge.documents[-1]["used"] == ["release-notes"]


def test_a_trivial_reply_is_not_judged(talk, judge):
    talk.prompt(ORDINARY)
    talk.stop("Done.")
    assert len(judge.documents) == 1


def test_ok_after_finished_work_is_not_judged(talk, judge):
    talk.prompt(ORDINARY)
    talk.call()
    talk.stop("Done.")
    talk.prompt("ok, thanks")
    assert len(judge.documents) == 1


def test_a_withdrawn_request_draws_nothing(talk, judge):
    judge.for_reply = ["release-notes"]
    talk.turn(MAYBE_RELEASE)
    assert talk.prompt("Actually, never mind that.") == ""
    talk.stop("Sure.")
    asked, judge.for_prompt = len(judge.documents), ["release-notes"]
    assert talk.prompt("Go on") + talk.call() == ""
    assert len(judge.documents) == asked


def test_excerpts_are_masked_bounded_and_expire(box, talk):
    talk.turn(ORDINARY + " UNREMARKABLE")
    talk.prompt(f"{WANTS_RELEASE}. TOKEN=abc123secret\n```\n{'filler ' * 500}\n```")
    (finding,) = box.cli_json("findings", "list")
    assert finding["excerpt"].startswith(f"{WANTS_RELEASE}. TOKEN=[masked]")
    assert len(finding["excerpt"]) <= 300
    assert b"abc123secret" not in box.stored_bytes()
    assert b"UNREMARKABLE" not in box.stored_bytes()
    for table in ("audits", "findings"):
        box.rows(f"UPDATE {table} SET created_at = created_at - 31 * 86400")
    (finding,) = box.cli_json("findings", "list")
    assert (finding["tool"], finding["excerpt"], finding["reason"]) == ("release-notes", None, None)


def test_a_setting_stores_no_text(box, talk):
    box.configure(store_excerpts=False)
    assert talk.turn(WANTS_RELEASE)
    assert b"changelog" not in box.stored_bytes()


def test_a_call_made_before_its_server_was_probed_counts_as_use(box, talk, judge):
    talk.prompt(ORDINARY)
    talk.call("mcp__tracker__create_ticket")
    box.add_server("tracker", box.scripted_server(TICKET))
    talk.stop()
    assert judge.documents[-1]["used"] == ["mcp__tracker__create_ticket"]


def test_a_turn_goes_on_when_a_background_shell_reports_back(box, talk, judge):
    talk.turn(WANTS_RELEASE)
    talk.prompt("<task-notification>done</task-notification>")
    talk.call("Skill", skill="release-notes")
    talk.stop()
    assert outcomes(box) == ["adopted"]
    assert sum("reply" in document for document in judge.documents) == 2


def test_a_prompt_that_no_worker_saw_still_starts_a_turn(box, talk, judge):
    judge.for_reply = ["security-auditor"]
    talk.turn(ORDINARY)
    talk.begin_turn()
    talk.stop()
    assert outcomes(box) == ["expired", "pending"]


def test_a_hint_for_a_cancelled_hook_is_not_spent(box, talk):
    assert talk.prompt(WANTS_RELEASE, seconds=0) == ""
    assert "likely to fit this request" in talk.prompt(WANTS_RELEASE)


def test_a_path_is_not_a_command_and_a_condition_is_not_a_withdrawal(talk, judge):
    judge.for_reply = ["security-auditor"]
    assert talk.turn(f"/tmp is full. {WANTS_RELEASE}")
    assert "security-auditor" in talk.prompt("No need to run the tests, but check that answer")
