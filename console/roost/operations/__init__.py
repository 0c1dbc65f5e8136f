"""What the command line's verbs and the Python API both do with a `Pool`. Nothing here prints."""
