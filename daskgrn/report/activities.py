"""The page's data about activities: each group's statistics, and no single sample's."""

from typing import Any

import numpy as np

from daskgrn.io.activities import activities_by_group, read_activities
from daskgrn.report.encoding import Genes, packed


def activities_data(
    activities: Any, groups: str | None, sample_table: Any, genes: Genes
) -> dict[str, Any]:
    labels: Any = groups
    if groups is None:
        activities = read_activities(activities)
        labels = ["all samples"] * len(activities)
    found = activities_by_group(activities, labels, sample_table)
    means, deviations = found.means.to_numpy(float), found.deviations.to_numpy(float)
    shares = np.where(np.isnan(means), 0, found.samples.to_numpy()[:, None])
    shares = shares / shares.sum(0).clip(1)
    offsets = means - np.nansum(shares * means, 0)
    spread = np.sqrt(np.nansum(shares * (deviations**2 + offsets**2), 0))
    statistics = {"mean": means, "deviation": deviations, "standing": offsets / spread.clip(1e-30)}
    return {
        "by": groups if isinstance(groups, str) else None,
        "groups": found.means.index.tolist(),
        "sizes": found.samples.tolist(),
        "regulators": packed(genes.places(found.means.columns)),
        **{name: packed(values.ravel()) for name, values in statistics.items()},
    }
