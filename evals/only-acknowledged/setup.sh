. "$(dirname "$0")/../setup.sh"
cp -R "$repository/evals/only-acknowledged/team-memory" "$HOME/../config/skills/"
