"""Homes that released versions wrote, kept as text in `tests/released/VERSION`."""

import sqlite3
import time
from contextlib import closing

from rig.examples import MIGRATION, RELEASE
from rig.sandbox import REPO, write

RELEASED = REPO / "tests" / "released"


def restore_home(box, version):
    """`@PROJECT@` and `@NOW@` stand for the project's folder and the present, so that nothing has expired."""
    for file in (RELEASED / version).rglob("*.*"):
        text = file.read_text().replace("@PROJECT@", str(box.project)).replace("@NOW@", str(time.time() - 120))
        target = box.spotter_home / file.relative_to(RELEASED / version)
        if file.suffix != ".sql":
            write(target, text)
            continue
        box.spotter_home.mkdir(exist_ok=True)
        with closing(sqlite3.connect(target.with_suffix(".db"))) as db:
            db.executescript(text)
    for skill in (RELEASE, MIGRATION, ("undescribed", "")):
        box.add_skill(*skill)
