"""The tools that one host offers in one project."""
