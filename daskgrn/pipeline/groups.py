"""A network for each group of samples, each as if its samples were the whole data.

A large group has all the cores in its turn, and a store of its own within the run's. Small ones
are tasks side by side, whose finished edges are stored.
"""

import io
import json
import logging
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from daskgrn.components import settings_of
from daskgrn.errors import InputError, TooLittleData, counted, first_few
from daskgrn.execution.jobs import run_job
from daskgrn.execution.lazy import shared, task
from daskgrn.execution.resources import cores, memory
from daskgrn.execution.store import GROUPS, WORK, Part
from daskgrn.execution.workspace import Workspace, open_workspace, work_name, working_bytes
from daskgrn.io.checksums import checksum_of_object
from daskgrn.io.names import match_names, read_names
from daskgrn.options import PathLike
from daskgrn.pairs.ranking import edge_count
from daskgrn.pairs.tiles import density
from daskgrn.pipeline.edge_output import PAGE
from daskgrn.pipeline.network_job import Inference
from daskgrn.pipeline.provenance import about_component, plain
from daskgrn.preprocess.covariates import covariate_table
from daskgrn.preprocess.groups import copies_of
from daskgrn.preprocess.loading import Opened, Reading
from daskgrn.version import __version__

log = logging.getLogger("daskgrn")

MIN_GROUP_SAMPLES = 10
MAX_GROUPS = 10_000
GROUPS_PER_CORE = 32  # In one wave, whose data and edges are held at once.


@dataclass(eq=False)
class Groups:
    """Its summary's `section` fills as the pages are taken."""

    inference: Inference
    reading: Reading
    opened: Opened
    column: str
    members: dict[str, np.ndarray] = field(init=False)
    section: dict[str, Any] = field(init=False)

    def __post_init__(self) -> None:
        expression = self.opened.expression
        if self.reading.covariates is not None:  # A table's rows may be known only by position.
            table = covariate_table(self.reading.covariates, expression).rename(columns=str)
            self.reading = replace(self.reading, covariates=tuple(table))
            self.opened = self.opened._replace(expression=expression.with_columns(table))
        if self.inference.regulators is not None:
            match_names(self.inference.regulators, expression.genes, aliases=expression.aliases)
        members = expression.members(self.column)
        self.members = {n: at for n, at in members.items() if len(at) >= MIN_GROUP_SAMPLES}
        if not 0 < len(self.members) <= MAX_GROUPS:
            raise InputError(
                f"The column {self.column} has {len(self.members):,} values with at least "
                f"{MIN_GROUP_SAMPLES} samples each ({first_few(members)}). `groups` needs from 1 "
                f"to {MAX_GROUPS:,} such labels, as cell types or conditions are."
            )
        unlabelled = len(expression.samples) - sum(map(len, members.values()))
        self.section = {"column": self.column, "unlabelled": unlabelled, "networks": []}
        self.section["skipped"] = [
            {"name": name, "reason": f"{counted(len(at), 'sample')}, under {MIN_GROUP_SAMPLES}"}
            for name, at in members.items()
            if name not in self.members
        ]

    def pages(self, store: PathLike | None) -> Generator[pd.DataFrame, None, None]:
        """Group by group, each with the column `group`."""
        labels = {"groups": checksum_of_object(self.members, ())}
        if device := about_component(self.inference.estimator).get("device"):
            labels["device"] = device
        with open_workspace(
            store, lambda: self.opened.expression.identity("groups", labels)
        ) as root:
            work, done = work_name("groups", self._key() if root.store else ""), 0
            for wave in self._waves():
                parts = self._small_groups(wave, root, work, done)
                for name, part in zip(wave, parts, strict=True):
                    pages = self._stored(part) if "about" in part else self._large_group(name, root)
                    yield from (page.assign(group=name) for page in pages)
                done += len(wave)
        reasons = [f"{group['name']} ({group['reason']})" for group in self.section["skipped"]]
        if not self.section["networks"]:
            raise InputError(f"No group has enough data for a network: {first_few(reasons, 2)}.")
        if reasons:
            log.warning("Skipped %s: %s.", counted(len(reasons), "group"), first_few(reasons, 20))

    def _waves(self) -> Iterator[list[str]]:
        expression, wave, held = self.opened.expression, list[str](), 0.0
        sample_bytes = 12 * len(expression.genes) * density(expression)
        for name, positions in self.members.items():
            wave.append(name)
            held += sample_bytes * len(positions) if self._is_small(name) else 0
            if held > memory() / 16 or len(wave) == GROUPS_PER_CORE * cores():
                yield wave
                wave, held = [], 0
        yield from [wave] if wave else []

    @property
    def _pairs(self) -> int:
        """At most, in one group."""
        genes = self.opened.expression.genes
        return len(self.inference.regulators or genes) * len(genes)

    def _is_small(self, name: str) -> bool:
        """Whether there are enough like it to keep the cores busy, and its edges can be held."""
        wanted, genes = self.inference.wanted, len(self.opened.expression.genes)
        each = min(wanted.per_regulator or genes, genes)
        few_edges = edge_count(wanted.top, self._pairs // genes * each) <= PAGE // 8
        return few_edges and 2 * cores() * len(self.members[name]) <= len(
            self.opened.expression.obs
        )

    def _small_groups(self, wave: list[str], root: Workspace, work: str, first: int) -> list[Part]:
        """A part for each group. A large one's only keeps its place."""
        small = [name for name in wave if self._is_small(name)]
        copies = copies_of(self.opened.expression, [self.members[name] for name in small])
        sent, needed = shared((self.inference, self.reading)), working_bytes(4 * self._pairs)
        tasks = {
            name: task(
                run_job,
                needed,
                _packed,
                sent,
                name,
                self.opened._replace(expression=copy),
                what=name,
            )
            for name, copy in zip(small, copies, strict=True)
        }
        label = f"Groups {first + 1} to {first + len(wave)} of {len(self.members)}"
        return root.run_checkpointed(
            work,
            [tasks.get(n) or task(dict, {"large": np.array(True)}) for n in wave],
            label,
            first,
        )

    def _stored(self, part: Part) -> Iterator[pd.DataFrame]:
        self._record(about := json.loads(part["about"].item()))
        if "reason" not in about:
            yield pd.read_parquet(io.BytesIO(part["edges"].tobytes()))

    def _large_group(self, name: str, root: Workspace) -> Iterator[pd.DataFrame]:
        log.info("Group %s: %s.", name, counted(len(self.members[name]), "sample"))
        folder = f"{WORK}/{GROUPS}/{work_name('group', name)}"
        store = f"{root.store.url}/{folder}" if root.store else None
        own = self.opened._replace(
            expression=self.opened.expression.select(samples=self.members[name])
        )
        yield from _pages(self.inference, self.reading, own, store, about := {"name": name})
        self._record(about)

    def _record(self, about: dict[str, Any]) -> None:
        self.section["skipped" if "reason" in about else "networks"].append(about)

    def _key(self) -> str:
        """All that decides a group's edges, besides the values and the labels."""
        inference, obs = self.inference, self.opened.expression.obs
        used = [inference.time, inference.series, *(self.reading.covariates or ())]
        columns, given = obs.columns.isin(used), inference.given
        is_choice = given is None or isinstance(given, int | np.integer) or str(given) == "all"
        parts = {
            **settings_of(inference),
            **settings_of(inference.scoring),
            **settings_of(
                replace(inference.wanted, output=None, report=inference.wanted.report and "")
            ),
            **settings_of(replace(self.reading, sample_table=None)),
            "estimator": about_component(inference.estimator),
            "method": about_component(inference.scoring.method),
            "scoring": inference.scoring.key,
            "wanted": None,
            "given": given if is_choice else read_names(given),
            "prior": checksum_of_object(inference.prior, ()),
            "obs": checksum_of_object(obs.loc[:, columns], ()),
            "kinds": list(map(str, obs.dtypes[columns])),
        }
        return repr((__version__, plain(parts)))


def _pages(
    inference: Inference, reading: Reading, own: Opened, store: str | None, about: dict[str, Any]
) -> Iterator[pd.DataFrame]:
    """One group's edges. Its figures, or the `reason` to skip it, are added to `about`."""
    with _naming_the_group(about), inference.run(reading.prepare(own)[0], store, True) as network:
        data = network.sections.pop("data")
        about |= {noun: data[noun] for noun in ("samples", "genes", "regulators")} | {"edges": 0}
        about |= {name: part for name, part in network.sections.items() if name != "method"}
        for page in network.pages:
            about["edges"] += len(page)
            yield page


@contextmanager
def _naming_the_group(about: dict[str, Any]) -> Iterator[None]:
    try:
        yield
    except TooLittleData as error:
        about["reason"] = str(error).removesuffix(".")
    except InputError as error:
        raise InputError(f"In the group {about['name']}: {error}") from error


def _packed(options: tuple[Inference, Reading], name: str, own: Opened) -> Part:
    pages = list(_pages(*options, own, None, about := {"name": name}))
    edges = pd.concat(pages, ignore_index=True).to_parquet() if pages else b""
    return {"about": np.array(json.dumps(plain(about))), "edges": np.frombuffer(edges, np.uint8)}
