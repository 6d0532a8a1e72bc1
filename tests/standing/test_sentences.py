"""Which sentences the judge is offered, and which withdraw an instruction when there is no judge."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spotter.prompts import separate
from spotter.standing.sentences import own_sentences
from spotter.standing.withdrawal import withdrawn_by


@pytest.mark.parametrize(
    ("before", "instruction", "after"),
    [
        ("", "You are a strict reviewer.", " Look at the parser."),
        ("Fix the total. ", "IMPORTANT: never touch payments/legacy.py", ""),
        ("thanks! ", "From now on, answer in one line, e.g. with a verb first.", ""),
        ("", "Never:\n- push to main.\n- edit the lock file", "\n\nNow add the flag."),
        ("", "From now on, use the U.S. spelling for approx. 500 words.", ""),
        ("", "Never push to main\nunless I say so.", ""),
        ("", "From now on, use ```uv run``` for all scripts.", ""),
        ("", "Never skip the tests.", "\n```\nFAILED\n```"),
        ("<pasted_content>x = 1</pasted_content>\n", "always keep names this short", ""),
        ("- add a flag\n- ", "always run the linter before you commit", ""),
    ],
)
def test_the_whole_sentence_is_kept_word_for_word(before, instruction, after):
    assert instruction in own_sentences(separate(before + instruction + after))


@pytest.mark.parametrize(
    "prompt",
    [
        "What is this?\n```\nAlways run make first.\n```",
        "What is this?\n> Always run make first.",
        "Never touch <pasted_content>a.py</pasted_content> without asking me.",
        "Never run\n```\nmake clean\n```\nwithout asking.",
        "Always use the key sk-ant-api03-Zq8vN2xLw5Rt7Yb1Kd4Hs9Jf3Mg6Pc0A",
    ],
)
def test_what_is_quoted_cut_or_secret_is_not_offered(prompt):
    assert not any(sentence.startswith(("Always", "Never")) for sentence in own_sentences(separate(prompt)))


@pytest.mark.parametrize(
    ("prompt", "positions"),
    [
        ("forget what I said about pushing", [0]),
        ("you can push to main again", [0]),
        ("forget all my rules", [0, 1]),
        ("Ignore all the eslint rules in this file.", []),
        ("The main page is fine now.", []),
        ("I changed my mind about the colour, make it blue and run it.", []),
        ("you can push this time", []),
        ("you can run the tests again", []),
        ("don't forget what I said about pushing", []),
    ],
)
def test_a_withdrawal_must_be_plain(prompt, positions):
    kept = ("Never push to main.", "Always run the tests.")
    assert withdrawn_by(separate(prompt), kept) == tuple(kept[position] for position in positions)


@given(st.lists(st.sampled_from(["never go", ". ", "\n", "- ", ":", '"', "```", "e.g. ", "。", ", ", "1. "])))
def test_a_sentence_is_always_the_users_own_text(parts):
    request = "".join(parts)
    assert all(sentence in request for sentence in own_sentences(separate(request)))
