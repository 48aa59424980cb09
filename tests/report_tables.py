"""Small results for the report's tests."""

import numpy as np
import pandas as pd

HOSTILE = [
    "</script><script>window.ran=1</script>",
    '<img src=x onerror="window.ran=1">',
    "<!--",
    "$data",
    '=HYPERLINK("a","b")',
    "a&gene=b#c%20+d é",
    "__proto__",
    "007",
]
REGULATORS = ["FOXM1", "AR", "ARID5A", "ARID5B", "Dl", "dl"]
TARGETS = [f"T{number}" for number in range(120)]


def edges_table():
    """Each regulator has all other genes as targets. FOXM1 is strongest, and represses a third."""
    pairs = [(r, t) for r in REGULATORS for t in [*TARGETS, *REGULATORS] if r != t]
    edges = pd.DataFrame(pairs, columns=["regulator", "target"])
    edges["weight"] = np.linspace(80, 5.1, len(edges)).round(1)
    edges["correlation"] = np.resize([0.5, 0.25, -0.5], len(edges))
    return edges


def grouped_edges():
    edges = edges_table().assign(in_prior=lambda table: table.target.isin(["T1", "T7", "T100"]))
    stimulated = edges[edges.target.isin(TARGETS[100:])]
    return pd.concat([edges.assign(group="control"), stimulated.assign(group="stimulated")])


def changes_table():
    """Five significant changes of AR, and two of FOXM1."""
    p_values = np.geomspace(1e-60, 1e-4, 7).tolist() + [0.5] * 5
    before = np.linspace(0.8, 0.1, 12)
    return pd.DataFrame(
        {
            "regulator": ["AR"] * 5 + ["FOXM1"] * 7,
            "target": TARGETS[:12],
            "difference": -0.1 - before,
            "p_value": p_values,
            "q_value": np.minimum(np.multiply(p_values, 10), 1),
            "group": "stimulated",
            "reference": "control",
            "group_correlation": -0.1,
            "reference_correlation": before,
            "change": "lost",
        }
    )
