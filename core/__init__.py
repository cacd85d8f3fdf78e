"""What every other folder builds on: paths, the config, files, git, processes and the socket."""
