"""The conditional independence test of Uda (2020)."""
