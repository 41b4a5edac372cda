"""From a user's radar files to one sequence: read the headers, complete, assemble and load."""
