"""For authors of tools: `lint` finds why a tool may go unused, and `evaluation` scores it on labelled prompts."""
