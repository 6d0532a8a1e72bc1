#!/usr/bin/env bash
# Runs conversation.py against the real Windows Claude Code, under Wine. `make test-windows` calls it, as root.
# It needs debootstrap, micromamba, npm and iproute2, about 500 MB of downloads, and 3 GB in .cache.
set -euo pipefail
export WINE_ROOT=$PWD/.cache/trixie
drive=$WINE_ROOT/test/prefix/drive_c
downloads=$PWD/.cache/windows

# Debian 12's Wine loads neither the host nor a Rust extension, so Debian 13's runs in a chroot.
[ -x "$WINE_ROOT/usr/lib/wine/wine64" ] || debootstrap --variant=minbase --include=wine64,wine trixie "$WINE_ROOT"

mkdir -p "$downloads/host"
if [ ! -e "$downloads/python/python.exe" ]; then
  # Not 3.12, whose os.getppid aborts in Wine.
  MAMBA_ROOT_PREFIX=$downloads/mamba micromamba create --quiet --yes --prefix "$downloads/python" \
    --platform win-64 --override-channels --channel conda-forge python=3.11
  rm -rf "$downloads"/python/{lib,bin}  # These are for Linux, and `lib` would hide `Lib`.
fi
python=$(basename "$downloads"/python/conda-meta/python-3*.json | cut -d- -f2)
version=$(node -p 'require("./tests/node/package.json").dependencies["@anthropic-ai/claude-code"]')
archive=$(cd "$downloads" && npm pack --silent "@anthropic-ai/claude-code-win32-x64@$version")
tar -xzf "$downloads/$archive" -C "$downloads/host" --strip-components=1 package/claude.exe
.venv/bin/uv pip compile --quiet --no-cache pyproject.toml -c requirements-dev.txt \
  --python-platform windows --python-version "$python" -o "$downloads/pins.txt"
.venv/bin/python -m pip download -qq --no-cache-dir --no-deps --only-binary :all: \
  --platform win_amd64 --python-version "$python" -r "$downloads/pins.txt" -d "$downloads/wheels"

rm -rf "$WINE_ROOT/test"
mkdir -p "$WINE_ROOT"/test/{home,runtime} "$drive"
cp -r "$downloads"/{python,wheels,host} "$drive/"
# The Wine server makes every socket, so it too starts where there is only loopback.
unshare --net --mount sh -euc '
  ip link set lo up
  mount -t proc proc "$WINE_ROOT/proc"
  PYTHONPATH=tests .venv/bin/python -B tests/windows/conversation.py'
