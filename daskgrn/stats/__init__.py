"""Statistics of edges: significance, support, signs and conditional independence."""
