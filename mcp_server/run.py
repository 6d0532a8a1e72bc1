"""Run a module with the plugin's own code first on the path: `run.py MODULE [ARGUMENT ...]`."""

import os
import runpy
import sys
import zlib
from importlib.machinery import FileFinder, SourceFileLoader
from pathlib import Path

HERE = Path(__file__).resolve().parent
OWN_CODE = (str(HERE), str(HERE.parent / "src"))
ENVIRONMENT = Path(sys.prefix)


class BytecodeInEnvironment(SourceFileLoader):
    """Keeps bytecode out of the plugin's folder, which must not change. With none, each start takes twice as long."""

    def get_data(self, path: str) -> bytes:
        return super().get_data(self._moved(path) if path.endswith(".pyc") else path)

    def set_data(self, path: str, data: bytes, *, _mode: int = 0o666) -> None:  # type: ignore[override]
        super().set_data(self._moved(path), data, _mode=_mode)

    def _moved(self, path: str) -> str:
        return str(ENVIRONMENT / "bytecode" / f"{zlib.crc32(os.fsencode(path)):08x}.{Path(path).name}")


def find_own_code(folder: str) -> FileFinder:
    if not folder.startswith(OWN_CODE):
        raise ImportError(folder)  # Python's usual finder takes over.
    return FileFinder(folder, (BytecodeInEnvironment, [".py"]))


if __name__ == "__main__":
    if ENVIRONMENT.name == (HERE / "environment-name.txt").read_text(encoding="utf-8").strip():  # Spotter built it.
        sys.path_hooks.insert(0, find_own_code)
        sys.path_importer_cache.clear()
        sys.dont_write_bytecode = False
    sys.path[:0] = OWN_CODE
    # NumPy's BLAS would start a thread per core, for sums that one thread does in a millisecond.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    runpy.run_module(sys.argv.pop(1), run_name="__main__")
