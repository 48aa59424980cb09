"""Networks that build on known edges: a regulator's new targets look like its known ones."""
