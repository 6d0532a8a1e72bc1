"""The child process that downloads the embedding model: `fetch FOLDER`. It prints the cause of a failure."""

import faulthandler
import hashlib
import shutil
import sys
from pathlib import Path

from filelock import FileLock
from huggingface_hub import hf_hub_download

from spotter.rank.download import FILES, REPOSITORY, REVISION
from spotter.support.masking import mask_secrets
from spotter.support.text import clip

DEADLINE_SECONDS = 20 * 60


def fetch(folder: Path) -> None:
    staging = folder / "staging"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "download.lock"):
        try:
            for name, (remote, digest) in FILES.items():
                if not (folder / name).exists():
                    _download(remote, digest, staging).replace(folder / name)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def _download(remote: str, digest: str, staging: Path) -> Path:
    # The model is public, so the user's own token stays at home.
    path = Path(hf_hub_download(REPOSITORY, remote, revision=REVISION, local_dir=staging, token=False))
    if hashlib.sha256(path.read_bytes()).hexdigest() != digest:
        raise ValueError(f"{remote} has the wrong checksum")
    return path


if __name__ == "__main__":
    faulthandler.dump_traceback_later(DEADLINE_SECONDS, exit=True)  # Our parent may be gone by then.
    try:
        fetch(Path(sys.argv[1]))
    except Exception as error:  # The hub's errors have no common base class.
        cause = str(error.__cause__ or error).partition("\n")[0]
        print(clip(mask_secrets(cause), 200) or type(error).__name__)
        sys.exit(1)
