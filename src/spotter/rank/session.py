"""Loads the model so that all of a machine's workers share one copy of its weights."""

import mmap
import os
import platform
import shutil
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from spotter.rank.download import FILES, TOKEN_TABLE
from spotter.store.retention import CACHE_SECONDS

# Or the import itself makes a device id in the user's cache, and queues an event to upload.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

PREPARED = "prepared.onnx"


class Session:
    def __init__(self, model: Path, digest: str, scratch: Path) -> None:
        onnxruntime.disable_telemetry_events()
        with model.open("rb") as file:
            self._mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        options = _options()
        if digest == FILES["model.onnx"][1]:  # A text needs only a few rows of this, so it stays on disk.
            name, offset, shape = TOKEN_TABLE
            table = np.ndarray(shape, np.uint8, self._mapped, offset)
            self._table = onnxruntime.OrtValue.ortvalue_from_numpy(table)  # The session does not keep it alive.
            options.add_initializer(name, self._table)
        folder = scratch / f"prepared-{digest[:12]}-{onnxruntime.__version__}-{platform.machine()}"
        try:
            self._session = _load_prepared(model, folder, options)
        except Exception:  # It has no common base class. The original needs no room on disk, and tells its own faults.
            self._session = _load(model, options)
        self._inputs = [expected.name for expected in self._session.get_inputs()]

    def token_vectors(self, ids: NDArray[np.int64]) -> NDArray[np.float32]:
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vectors: NDArray[np.float32] = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0]
        if sys.platform != "win32":
            self._mapped.madvise(mmap.MADV_DONTNEED)
        return vectors


def _load_prepared(model: Path, folder: Path, options: Any) -> Any:
    folder.parent.mkdir(mode=0o700, exist_ok=True)
    with FileLock(folder.with_name("prepared.lock")):
        if not folder.exists():
            _prepare(model, folder)
        try:
            return _load(folder / PREPARED, options)
        except Exception:  # The next start prepares it afresh.
            shutil.rmtree(folder, ignore_errors=True)
            raise


def _prepare(model: Path, folder: Path) -> None:
    """The runtime rearranges weights as it loads them. Saved in that form, they are mapped and not copied."""
    draft = folder.with_name("prepared-draft")
    for other in folder.parent.glob("prepared-*"):  # Another install may have another runtime.
        if other == draft or time.time() - other.stat().st_mtime > CACHE_SECONDS:
            shutil.rmtree(other, ignore_errors=True)
    draft.mkdir()
    options = _options()
    options.optimized_model_filepath = str(draft / PREPARED)
    options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "weights")
    options.add_session_config_entry("session.save_external_prepacked_constant_initializers", "1")
    _load(model, options)
    for saved in draft.iterdir():  # After a power cut, zeros would load as well as weights do.
        with saved.open("r+b") as file:
            os.fsync(file.fileno())
    draft.rename(folder)


def _options() -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    options.log_severity_level = 4
    # The level above this one is particular to a processor, and a home may move.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    return options


def _load(model: Path, options: Any) -> Any:
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
