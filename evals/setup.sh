# Runs before each arm of each case, in that run's throwaway home. Both arms get the same tools.
set -eu
repository=$(cd "$(dirname "$0")/../.." && pwd)
prepared=$repository/../home
if [ ! -d "$prepared/envs" ]; then
  echo "Spotter would spend the whole run setting itself up. Start the suite with: make evals" >&2
  exit 1
fi

# A run loads no skills from its working folder, only from its own configuration.
cp -R "$repository/examples/project/skills" "$repository/examples/project/agents" "$HOME/../config/"

for spotter_home in "$HOME/.local/share/spotter" "$HOME/Library/Application Support/spotter"; do
  mkdir -p "$spotter_home"
  ln -s "$prepared/envs" "$spotter_home/"
done
