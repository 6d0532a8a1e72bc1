. "$(dirname "$0")/../setup.sh"
