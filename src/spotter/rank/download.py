"""Fetches the embedding model into Spotter's home."""

import hashlib
import os
import sys
from pathlib import Path

from filelock import FileLock

from spotter.errors import SpotterError

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
FILES = {
    "model.onnx": (
        "onnx/model_quantized.onnx",
        "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
    ),
    "tokenizer.json": ("tokenizer.json", "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"),
}
STALL_SECONDS = 60
MAX_BYTES = 50_000_000


def model_dir(home: Path) -> Path:
    chosen = os.environ.get("SPOTTER_MODEL_DIR")
    return Path(chosen).expanduser() if chosen else home / "models" / "all-MiniLM-L6-v2"


def needs_download(home: Path) -> bool:
    return not os.environ.get("SPOTTER_MODEL_DIR") and not all((model_dir(home) / name).exists() for name in FILES)


def why_absent(home: Path) -> str:
    if all((model_dir(home) / name).exists() for name in FILES):
        return ""
    remedy = (
        "The next conversation or `spotter audit` downloads it." if needs_download(home) else "Check SPOTTER_MODEL_DIR."
    )
    return f"The embedding model is not in {model_dir(home)}, so ranking is by words alone. {remedy}"


def ensure_model(home: Path) -> Path:
    folder = model_dir(home)
    if needs_download(home):
        import httpx2

        try:
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / "download.lock"):
                for name, (remote, digest) in FILES.items():
                    if not (folder / name).exists():
                        _fetch(remote, digest, folder / name)
        except (OSError, ValueError, httpx2.HTTPError, httpx2.InvalidURL) as error:
            cause = str(error).partition("\n")[0] or type(error).__name__
            raise SpotterError(
                f"The embedding model could not be downloaded ({cause}). "
                "Check the network, or set SPOTTER_MODEL_DIR to a copy of it."
            ) from error
    return folder


def _fetch(remote: str, digest: str, target: Path) -> None:
    """Resumes a partial file, since a short conversation may end before the download does."""
    import httpx2

    partial = target.with_suffix(".partial")
    have = partial.stat().st_size if partial.exists() else 0
    endpoint = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    url = f"{endpoint}/{REPOSITORY}/resolve/main/{remote}"
    with httpx2.stream("GET", url, headers=headers, follow_redirects=True, timeout=STALL_SECONDS) as response:
        if response.is_error and response.status_code != 416:  # 416: the partial file is already whole.
            raise ValueError(f"HTTP {response.status_code}")
        if response.is_success:
            with partial.open("ab" if response.status_code == 206 else "wb") as file:
                for chunk in response.iter_bytes():
                    if file.write(chunk) and file.tell() > MAX_BYTES:
                        break
    with partial.open("rb") as written:
        is_intact = hashlib.file_digest(written, "sha256").hexdigest() == digest
    if not is_intact:
        partial.unlink()
        raise ValueError(f"{remote} has the wrong checksum")
    partial.replace(target)


if __name__ == "__main__":
    from spotter.settings import spotter_home

    try:
        print(f"The embedding model is in {ensure_model(spotter_home())}")
    except SpotterError as failure:
        sys.exit(str(failure))
