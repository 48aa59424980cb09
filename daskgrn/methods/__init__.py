"""Network methods, which turn MI into scores: a file for each."""
