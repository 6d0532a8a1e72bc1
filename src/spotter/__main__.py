from spotter.commands.cli import main

main()
