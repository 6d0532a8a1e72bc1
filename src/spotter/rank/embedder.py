"""Sentence vectors from all-MiniLM-L6-v2, on one thread."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from spotter.store import caches
from spotter.store.database import Database
from spotter.support.errors import SpotterError
from spotter.support.text import valid_unicode

Floats = NDArray[np.float32]
DIMENSIONS = 384
MAX_TOKENS = 128
_SAVE_EVERY = 64


class Embedder:
    def __init__(self, folder: Path, home: Path) -> None:
        try:
            import tokenizers

            from spotter.rank.session import Session
        except ImportError as error:
            raise SpotterError(f"The embedding model cannot run ({error}). Install onnxruntime again.") from error

        try:
            with (folder / "model.onnx").open("rb") as file:
                self.identity = hashlib.file_digest(file, "sha256").digest()
            self._tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
            self._truncation = tokenizers.Truncation(MAX_TOKENS)
            self._session = Session(folder / "model.onnx", self.identity.hex(), home / "models")
            if len(self.embed("")) != DIMENSIONS:
                raise ValueError("its vectors have the wrong size")
        except Exception as error:  # Neither library has a common base class for its errors.
            raise SpotterError(
                f"The embedding model in {folder} cannot be loaded ({error}). That folder needs the model.onnx "
                "and tokenizer.json of all-MiniLM-L6-v2; if Spotter downloaded it, delete it to fetch it again."
            ) from error

    def embed(self, text: str) -> Floats:
        """One text at a time: the model quantises per batch, so batching would change the vectors."""
        encoding = self._tokenizer.encode(valid_unicode(text), padding=None, truncation=self._truncation)
        tokens = self._session.token_vectors(np.array([encoding.ids], dtype=np.int64))
        vector: Floats = tokens.mean(axis=0)
        return vector / np.float32(np.linalg.norm(vector))


class VectorCache:
    """Vectors of catalog text, stored by model and text. Prompts never pass through here."""

    def __init__(self, embedder: Embedder, db: Database) -> None:
        self.embedder, self._db = embedder, db

    def count_missing(self, texts: Iterable[str]) -> int:
        digests = list({self._digest(text) for text in texts})
        return len(digests) - len(caches.load_vectors(self._db, digests))

    def vectors(self, texts: Sequence[str]) -> Floats:
        digests = [self._digest(text) for text in texts]
        known = caches.load_vectors(self._db, digests)
        missing = [item for item in dict(zip(digests, texts, strict=True)).items() if item[0] not in known]
        for start in range(0, len(missing), _SAVE_EVERY):
            batch = missing[start : start + _SAVE_EVERY]
            fresh = {digest: self.embedder.embed(text).astype("<f2").tobytes() for digest, text in batch}
            caches.save_vectors(self._db, fresh)
            known |= fresh
        packed = b"".join(known[digest] for digest in digests)
        return np.frombuffer(packed, "<f2").astype(np.float32).reshape(-1, DIMENSIONS)

    def _digest(self, text: str) -> bytes:
        return hashlib.sha256(self.embedder.identity + text.encode("utf-8", "replace")).digest()[:16]
