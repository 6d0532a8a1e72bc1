"""Run a module with the plugin's own code first on the path: `run.py MODULE [ARGUMENT ...]`."""

import os
import runpy
import sys
from pathlib import Path

if __name__ == "__main__":
    here = Path(__file__).resolve().parent
    sys.path[:0] = [str(here), str(here.parent / "src")]
    # NumPy's BLAS would start a thread per core, for sums that one thread does in a millisecond.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    bytecode = Path(sys.prefix, "bytecode")
    if bytecode.is_dir():  # Spotter's own environment has it, since nothing may be written into the plugin's folder.
        sys.pycache_prefix = str(bytecode)
        sys.dont_write_bytecode = False
    runpy.run_module(sys.argv.pop(1), run_name="__main__")
