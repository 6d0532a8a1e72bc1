"""The table of vectors."""

import numpy as np
import pytest
import snowballstemmer
from hypothesis import given
from hypothesis import strategies as st
from snowballstemmer.english_stemmer import EnglishStemmer

from rig.examples import WANTS_RELEASE
from rig.sandbox import write
from spotter.rank.embedding import ROWS, TABLE, Vocabulary, embed, embed_all, table_digest, words_of
from spotter.rank.weights import shipped_weights


def test_like_meanings_are_near():
    bug, defect, invoice = embed_all(["fix the bug", "repair a defect", "send an invoice"])
    assert bug @ defect > bug @ invoice + 0.15


@given(st.text())
def test_any_text_has_a_vector_of_unit_length_or_none(text):
    assert np.linalg.norm(embed(text)) == pytest.approx(int(bool(words_of(text))), abs=1e-4)


def test_a_word_is_split_into_its_longest_pieces():
    vocabulary = Vocabulary(["re", "rebase", "##base", "##d", "cafe", "!"])
    assert vocabulary.rows_of("Rebased CAFÉ!") == [1, 3, 4, 5]
    assert vocabulary.rows_of("rebasex") == []


@pytest.mark.parametrize(
    ("description", "wanted", "unrelated"),
    [
        (
            "새 버전의 릴리스 노트와 변경 내역을 작성합니다",
            "릴리스 노트와 변경 내역을 작성해줘",
            "이 테스트가 왜 실패하는지 알려줘",
        ),
        ("Пишет заметки о выпуске новой версии", "напиши заметки о выпуске", "почему этот тест падает?"),
        (
            "新しいバージョンのリリースノートと変更履歴を書く",
            "リリースノートを書いて",
            "このテストが失敗する理由を教えて",
        ),
    ],
)
def test_texts_are_not_alike_for_being_in_one_script(box, new_talk, description, wanted, unrelated):
    box.configure(judge="none")
    box.add_skill("announce", description)
    write(box.project / ".spotter.toml", f'[[rule]]\nwhen = "{wanted}"\nuse = "announce"')
    talk = new_talk()
    for _ in range(3):
        talk.prompt(wanted)
        talk.call("Skill", skill="announce")
        talk.stop()
    assert new_talk().prompt(unrelated) == ""
    assert "announce" in new_talk().prompt(wanted)


def test_the_weights_were_fitted_with_this_table():
    assert shipped_weights().table == table_digest()
    assert TABLE.stat().st_size + ROWS.stat().st_size < 15_000_000


def test_a_model_folder_of_an_earlier_version_does_no_harm(box, stocked):
    done = box.cli("audit", "--judge", "none", WANTS_RELEASE, SPOTTER_MODEL_DIR="/no/such/folder")
    assert (done.stdout.split()[0], done.stderr) == ("release-notes", "")


def test_stems_are_the_same_on_a_python_without_the_compiled_stemmer():
    with np.load(TABLE) as arrays:
        words = arrays["pieces"].tobytes().decode().split()
    assert snowballstemmer.stemmer("english").stemWords(words) == EnglishStemmer().stemWords(words)
