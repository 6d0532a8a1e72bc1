"""What the host starts: the relay. It runs on Python 3.9+ with the standard library alone."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.dont_write_bytecode = True  # Nothing may be written into the plugin's folder.
    sys.path.insert(0, str(Path(__file__).resolve().parent))

    if sys.argv[1:2] == ["--copilot-hook"]:
        from spotter_relay.copilot_hook import run

        run(sys.argv[2])
    else:
        from spotter_relay.main import main

        main(sys.argv[1:])
