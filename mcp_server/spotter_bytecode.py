"""Keeps the plugin's compiled code in Spotter's home, since nothing may be written into the plugin's folder."""

from __future__ import annotations

import os
import shutil
import sys
import time
import zlib
from contextlib import suppress
from importlib.machinery import FileFinder, SourceFileLoader
from pathlib import Path
from typing import Any

KEPT_SECONDS = 30 * 24 * 3600


def keep_in(home: Path, plugin: Path) -> None:
    """Compiling takes a quarter of a worker's start. Python's own prefix would move every library's bytecode too."""
    folder = home / "bytecode" / f"{zlib.crc32(os.fsencode(plugin)):x}"
    if not folder.exists():
        _remove_old(folder.parent)

    def moved(path: str) -> str:
        if path.endswith(".pyc"):
            return str(folder / os.path.relpath(path, plugin))
        return path

    class Loader(SourceFileLoader):
        def get_data(self, path: str) -> bytes:
            return super().get_data(moved(path))

        def set_data(self, path: str, data: Any, **options: Any) -> None:
            super().set_data(moved(path), data, **options)

    def finder_for(path: str) -> FileFinder:
        if not path.startswith((str(plugin / "src"), str(plugin / "mcp_server"))):
            raise ImportError
        return FileFinder(path, (Loader, [".py"]))

    sys.path_hooks.insert(0, finder_for)
    sys.path_importer_cache.clear()
    sys.dont_write_bytecode = False


def _remove_old(folders: Path) -> None:
    """Each version of the plugin has its own."""
    with suppress(OSError):
        for folder in folders.iterdir():
            if time.time() - folder.stat().st_mtime > KEPT_SECONDS:
                shutil.rmtree(folder)
