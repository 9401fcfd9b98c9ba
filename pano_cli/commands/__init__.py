"""The command line: thin wrappers over the jobs, and one batch runner that they share."""
