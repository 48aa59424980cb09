"""Groups of samples that share a network but for a few links, with the faults of real studies."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from daskgrn.seeds import generator

TARGETS_EACH = 10
STRENGTHS = 0.5, 0.8  # Of the links: the correlations of the genes' true log levels.


class Study(NamedTuple):
    expression: pd.DataFrame
    samples: pd.DataFrame  # With group, donor, batch and age.
    regulators: list[str]
    links: pd.DataFrame  # With regulator, target and changed.


@dataclass(frozen=True)
class Scenario:
    """The groups are a, b and so on. Changes and faults are in b; shifts hit half of the genes."""

    sizes: tuple[int, ...] = (200, 200)
    regulators: int = 30
    others: int = 0  # Genes without a link.
    changed: int = 0  # Links, of which half are removed and half reversed.
    count: float | None = None  # The median gene's mean count, or None for continuous values.
    depth: float = 1
    level: float = 1  # Genes are this many times higher or lower.
    spread: float = 1  # On the log scale, they vary this many times more or less.
    noise: float = 0  # Or they gain noise of this many standard deviations.
    tails: float = np.inf  # Degrees of freedom of a scale that all genes of a sample share.
    batches: float = 0  # The effect of a batch and of age, which is uneven between groups.
    donors: int = 0  # In each group. They differ in each gene's level and each link's strength.
    design: Literal["nested", "paired"] = "nested"

    def study(self, seed: int = 0) -> Study:
        random, links = generator(seed, "rewiring"), self.regulators * TARGETS_EACH
        genes, group = self.regulators + links + self.others, np.arange(len(self.sizes))
        group, parents = group.repeat(self.sizes), np.arange(links) // TARGETS_EACH
        in_b, targets = group == 1, slice(self.regulators, self.regulators + links)
        donor = np.arange(len(group)) % max(self.donors, 1)
        visit = donor + group * max(self.donors, 1)
        donor = visit if self.design == "nested" else donor

        strength = random.uniform(*STRENGTHS, links) * random.choice([-1, 1], links, p=[0.3, 0.7])
        changed, factor = random.choice(links, self.changed, replace=False), np.ones(links)
        factor[changed] = -(np.arange(self.changed) % 2)
        strength = np.arctanh(np.where(in_b[:, None], factor * strength, strength))
        values = random.normal(size=(len(group), genes))
        if self.donors:
            for source, scatter in (donor, 0.15), (visit, 0.05):
                strength += random.normal(0, scatter, (source.max() + 1, links))[source]
            values += random.normal(0, 0.5, (donor.max() + 1, genes))[donor]
        strength = np.tanh(strength)
        values[:, targets] *= np.sqrt(1 - strength**2)
        values[:, targets] += strength * values[:, parents]
        if np.isfinite(self.tails):
            values *= np.sqrt(self.tails / random.chisquare(self.tails, (len(group), 1)))

        batch = random.random(len(group)) < np.where(in_b, 0.5, 0.15)
        age = random.normal(0, np.where(in_b, 1, 0.5))
        values += self.batches * np.column_stack([batch, age / 2]) @ random.normal(size=(2, genes))
        hit = in_b[:, None] * random.choice([-1, 0, 0, 1], (3, 1, genes))
        values *= self.spread ** hit[0].astype(float)
        values += self.noise * hit[1] * random.normal(size=values.shape)
        values = values * random.uniform(0.5, 1, genes) + np.log(self.level) * hit[2]
        if self.count is not None:
            depths = (
                random.lognormal(0, 0.5, (len(group), 1)) * np.where(in_b, self.depth, 1)[:, None]
            )
            means = self.count * random.lognormal(0, 1, genes) * depths
            values = random.poisson(means * np.exp(values - 0.3))

        names = pd.Index([f"G{number:05}" for number in range(genes)])
        index = pd.Index([f"s{number}" for number in range(len(group))])
        labels = {
            "group": [chr(ord("a") + number) for number in group],
            "donor": [f"d{number}" for number in donor],
            "batch": np.where(batch, "late", "early"),
            "age": age,
        }
        truth = {"regulator": names[parents], "target": names[targets], "changed": factor != 1}
        return Study(
            pd.DataFrame(values, index, names),
            pd.DataFrame(labels, index),
            list(names[: self.regulators]),
            pd.DataFrame(truth),
        )
