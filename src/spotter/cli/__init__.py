"""The `spotter` command. It parses arguments and prints. `main` lists the commands."""
