"""Builds the ranker's table: a vector for each word piece, such that a text's sum is near all-MiniLM-L6-v2's vector.

make table DATA=/path/to/public/suites REAL=/path/to/real/prompts    (see bench/README.md)
"""

import argparse
import json
import random
import re
import sysconfig
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
import tokenizers
from huggingface_hub import hf_hub_download
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

import corpus
import real
from spotter.rank import embedding
from spotter.rank.embedding import DIMENSIONS, MAX_PIECES, Floats, Vocabulary, words_of
from spotter.rank.lexical import is_foreign, sentences
from spotter.rank.profiles import profile
from spotter.rank.request import own_words, read
from spotter.support.text import valid_unicode

MODEL, REVISION = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"
CACHE = Path(__file__).resolve().parents[1] / ".cache" / "models"
TEXT_CHARS = 600
DOCSTRING_SENTENCES = 15_000
TEXTS_FOR_A_NEW_WORD = 3
SET_ASIDE = 0.05
# A piece starts from its own vector, which is shorter if the piece is common or is only part of a word.
COMMON_SHARE = 0.002
PART_WEIGHT = 0.6
RIDGE = 0.3
TARGET_LENGTH = 1.15  # Or the ridge would shrink every text's vector a little more in each round.
ROUNDS = 2
SOLVER_STEPS = 12


class Teacher:
    def __init__(self) -> None:
        model, tokenizer = (
            hf_hub_download(MODEL, name, revision=REVISION, cache_dir=CACHE)
            for name in ("onnx/model_quantized.onnx", "tokenizer.json")
        )
        self._session = onnxruntime.InferenceSession(model)
        self._tokenizer = tokenizers.Tokenizer.from_file(tokenizer).compile()
        self.ids: dict[str, int] = json.loads(Path(tokenizer).read_bytes())["model"]["vocab"]

    def vectors_of_texts(self, texts: Sequence[str]) -> Floats:
        return self._vectors([self._encode(text) for text in texts])

    def vectors_of_pieces(self, pieces: Sequence[str]) -> Floats:
        start, end = self.ids["[CLS]"], self.ids["[SEP]"]
        return self._vectors([[start, self.ids[p], end] if p in self.ids else self._encode(p) for p in pieces])

    def _encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, padding=None, truncation=tokenizers.Truncation(MAX_PIECES)).ids)

    def _vectors(self, encoded: list[list[int]]) -> Floats:
        """Texts of one length go together, so that none needs padding."""
        by_length = defaultdict(list)
        for row, ids in enumerate(encoded):
            by_length[len(ids)].append(row)
        vectors = np.empty((len(encoded), 384), np.float32)
        for length, rows in by_length.items():
            for batch in np.array_split(rows, len(rows) * length // 512 + 1):
                inputs = np.array([encoded[row] for row in batch], np.int64)
                feed = {"input_ids": inputs, "attention_mask": np.ones_like(inputs), "token_type_ids": 0 * inputs}
                vectors[batch] = self._session.run(None, feed)[0].mean(axis=1)
        return unit(vectors)


def unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return scaled


def descriptions(*folders: Path) -> list[str]:
    """Without those of the public suites, so that the gate is fitted on texts that the table has not seen."""
    catalogs = corpus.catalogs(*folders)
    in_suites = {tool.description for name in catalogs if name.startswith(corpus.HEADLINE) for tool in catalogs[name]}
    profiles = [profile(tool) for tools in catalogs.values() for tool in tools if tool.description not in in_suites]
    return [text for one in profiles for text in (one.summary, one.title, *one.clauses, *one.exclusions)]


def conversations(real_folder: Path) -> list[str]:
    texts = []
    for sample in real.load(real_folder, weight=1):
        texts.append(read(sample.case.prompt).words)
        for earlier in sample.case.earlier:
            texts += sentences(own_words(earlier.reply))
    return texts


def written_examples() -> list[str]:
    files = sorted(corpus.EXAMPLES.glob("*.txt"))
    return [line for file in files for lines in corpus.sections(file.stem).values() for line in lines]


def docstrings() -> list[str]:
    """Plain sentences from Python and the installed packages, for more of the language."""
    found: set[str] = set()
    for folder in (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib")):
        for path in Path(folder).rglob("*.py"):
            if "test" in str(path.relative_to(folder)):
                continue
            for opening in re.findall(r'"""([^"]{30,600}?)(?:\n\n|""")', path.read_text("utf-8", "replace")):
                found.update(s for s in sentences(opening) if re.fullmatch(r"[A-Z][A-Za-z0-9 ,.'()/-]{25,160}", s))
    return random.Random(0).sample(sorted(found), min(len(found), DOCSTRING_SENTENCES))


def choose_pieces(teacher: Teacher, impersonal: list[str]) -> list[str]:
    """The teacher's, and common words that it would split. None comes from a person's prompt: those hold names."""
    counts = Counter(word for text in set(impersonal) for word in set(words_of(text)))
    common = [word for word, texts in counts.items() if texts >= TEXTS_FOR_A_NEW_WORD]
    added = sorted(word for word in common if word.isalpha() and word not in teacher.ids)
    kept = [piece for piece in teacher.ids if piece.isascii() and not re.fullmatch(r"\[\w+\]", piece)]
    return kept + added


def count_pieces(texts: list[str], pieces: list[str]) -> sparse.csr_array:
    """A row for each text, and a column for each piece."""
    found = list(map(Vocabulary(pieces).rows_of, texts))
    rows = np.repeat(np.arange(len(texts)), [len(columns) for columns in found])
    ones = np.ones(len(rows), np.float32)
    return sparse.csr_array((ones, (rows, np.concatenate(found))), shape=(len(texts), len(pieces)))


def starting_table(alone: Floats, pieces: list[str], counts: sparse.csr_array) -> Floats:
    share = counts.sum(axis=0) / counts.sum()
    lengths = COMMON_SHARE / (COMMON_SHARE + share)
    lengths[[piece.startswith("##") for piece in pieces]] *= PART_WEIGHT
    table: Floats = (unit(alone - alone.mean(axis=0)) * lengths[:, None]).astype(np.float32)
    return table


def fit(start: Floats, counts: sparse.csr_array, wanted: Floats) -> Floats:
    """Ridge regression towards `start`. In each round, a text is divided by the length that it has come to have."""
    table = start
    for _ in range(ROUNDS):
        lengths = np.linalg.norm(counts @ table, axis=1) + 0.1
        scaled = sparse.csr_array(sparse.diags_array(1 / lengths) @ counts, dtype=np.float32)
        table = start + solve_ridge(scaled, TARGET_LENGTH * wanted - scaled @ start)
    return table


def solve_ridge(inputs: sparse.csr_array, outputs: Floats) -> Floats:
    """By conjugate gradients, for all dimensions at once."""
    shape = inputs.shape[1], outputs.shape[1]
    size = shape[0] * shape[1]
    diagonal = (inputs.multiply(inputs).sum(axis=0) + RIDGE)[:, None]

    def normal_matrix(flat: Floats) -> object:
        return (inputs.T @ (inputs @ flat.reshape(shape))).ravel() + RIDGE * flat

    def preconditioner(flat: Floats) -> object:
        return (flat.reshape(shape) / diagonal).ravel()

    matrix, inverse = (LinearOperator((size, size), f, dtype=np.float32) for f in (normal_matrix, preconditioner))
    solution: Floats = cg(matrix, (inputs.T @ outputs).ravel(), M=inverse, maxiter=SOLVER_STEPS)[0]
    return solution.reshape(shape)


def save(table: Floats, pieces: list[str]) -> None:
    scales = np.abs(table).max(axis=1) / 127
    rows = np.round(table / scales[:, None]).astype(np.int8)
    packed = np.frombuffer("\n".join(pieces).encode(), np.uint8)
    np.savez(embedding.TABLE, allow_pickle=False, pieces=packed, scales=scales.astype(np.float32))
    np.save(embedding.ROWS, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("real", type=Path)
    arguments = parser.parse_args()
    teacher, impersonal = Teacher(), written_examples() + docstrings() + descriptions(arguments.data)
    pieces = choose_pieces(teacher, impersonal)
    every_text = impersonal + descriptions(arguments.data, arguments.real) + conversations(arguments.real)
    texts = list(dict.fromkeys(valid_unicode(text[:TEXT_CHARS]) for text in every_text if len(text) > 3))
    texts = [text for text in texts if words_of(text) and not is_foreign(text)]
    print(f"{len(pieces):,} pieces and {len(texts):,} texts", flush=True)

    counts, wanted = count_pieces(texts, pieces), teacher.vectors_of_texts(texts)
    start = starting_table(teacher.vectors_of_pieces(pieces), pieces, counts)
    is_aside = np.random.default_rng(0).random(len(texts)) < SET_ASIDE
    trial = fit(start, counts[~is_aside], wanted[~is_aside])
    agreement = (unit(counts[is_aside] @ trial) * wanted[is_aside]).sum(axis=1).mean()
    print(f"Cosine with the teacher, on texts set aside: {agreement:.3f}")

    _, axes = np.linalg.eigh(wanted.T @ wanted)  # The last ones hold the most of the teacher's vectors.
    save(fit(start, counts, wanted) @ axes[:, -DIMENSIONS:], pieces)
    print(f"Wrote {embedding.TABLE}. Run `make weights` and `make note-weights` next.")


if __name__ == "__main__":
    main()
