"""The table of vectors."""

import hashlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rig.examples import WANTS_RELEASE
from spotter.rank.embedder import TABLE, UNKNOWN_ROW, Vocabulary, embed, embed_all
from spotter.rank.weights import shipped_weights


def test_like_meanings_are_near():
    bug, defect, invoice = embed_all(["fix the bug", "repair a defect", "send an invoice"])
    assert bug @ defect > bug @ invoice + 0.15


@given(st.text())
def test_any_text_has_a_vector_of_unit_length(text):
    assert np.linalg.norm(embed(text)) == pytest.approx(1, abs=1e-4)


def test_a_word_is_split_into_its_longest_pieces():
    vocabulary = Vocabulary(["[UNK]", "re", "rebase", "##base", "##d", "cafe", "!"])
    assert vocabulary.rows_of("Rebased CAFÉ!") == [2, 4, 5, 6]
    assert vocabulary.rows_of("rebasex") == [UNKNOWN_ROW]


def test_the_weights_were_fitted_with_this_table():
    assert shipped_weights().table == hashlib.sha256(TABLE.read_bytes()).hexdigest()
    assert TABLE.stat().st_size < 15_000_000


def test_a_model_folder_of_an_earlier_version_does_no_harm(box, stocked):
    done = box.cli("audit", "--judge", "none", WANTS_RELEASE, SPOTTER_MODEL_DIR="/no/such/folder")
    assert (done.stdout.split()[0], done.stderr) == ("release-notes", "")
