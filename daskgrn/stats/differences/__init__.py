"""The test of whether a link differs between groups of samples."""
