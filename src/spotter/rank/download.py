"""Where the embedding model is, and getting it there."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from spotter.support.errors import SpotterError
from spotter.support.processes import own_module

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
FILES = {
    "model.onnx": (
        "onnx/model_quantized.onnx",
        "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
    ),
    "tokenizer.json": ("tokenizer.json", "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"),
}
# Where that model.onnx keeps the vectors of its tokens, which are half of it: name, offset and shape.
TOKEN_TABLE = "embeddings.word_embeddings.weight_quantized", 288_599, (30_522, 384)
NO_RUNTIME = (
    "onnxruntime is not installed. It has no build for musl, for Python 3.15, "
    "or for Python 3.14 on Intel Macs and macOS 13."
)


def model_dir(home: Path) -> Path:
    chosen = os.environ.get("SPOTTER_MODEL_DIR")
    return Path(chosen).expanduser() if chosen else home / "models" / "all-MiniLM-L6-v2"


def has_runtime() -> bool:
    return find_spec("onnxruntime") is not None


def needs_download(home: Path) -> bool:
    return has_runtime() and not os.environ.get("SPOTTER_MODEL_DIR") and not _is_complete(model_dir(home))


def why_absent(home: Path) -> str:
    if not has_runtime():
        return f"Ranking is by words alone: {NO_RUNTIME}"
    if _is_complete(model_dir(home)):
        return ""
    remedy = "Check SPOTTER_MODEL_DIR."
    if needs_download(home):
        remedy = "The next conversation or `spotter audit` downloads it."
    return f"The embedding model is not in {model_dir(home)}, so ranking is by words alone. {remedy}"


def ensure_model(home: Path) -> Path:
    if not has_runtime():
        raise SpotterError(NO_RUNTIME)
    if needs_download(home):
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The child finishes even if this conversation is short: the hub's client cannot resume a download.
        done = subprocess.run(
            [*own_module("spotter.rank.fetch"), str(model_dir(home))],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1"},
            encoding="utf-8",
            errors="replace",
            check=False,
        )
        if done.returncode:
            raise SpotterError(
                f"The embedding model could not be downloaded ({done.stdout.strip() or 'it was interrupted'}). "
                "Check the network, or set SPOTTER_MODEL_DIR to a copy of it."
            )
    return model_dir(home)


def _is_complete(folder: Path) -> bool:
    return all((folder / name).exists() for name in FILES)


if __name__ == "__main__":
    from spotter.settings import spotter_home

    try:
        if has_runtime():
            ensure_model(spotter_home())
        print(why_absent(spotter_home()) or f"The embedding model is in {model_dir(spotter_home())}")
    except SpotterError as failure:
        sys.exit(str(failure))
