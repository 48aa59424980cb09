"""A store's record of the stages that runs have begun, and of whether the last run finished."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from daskgrn.execution.store import PLAN, WORK, Store


class Journal:
    """Without it, a store whose run died between two stages would look complete."""

    def __init__(self, store: Store) -> None:
        self.store, self._begun = store, list[str]()
        if record := store.load_part(PLAN):
            self.stages, self.finished = set(record["stages"].tolist()), bool(record["finished"])
        elif store.header()["format_version"] == 1:  # It had no record, so go by what is there.
            names = set(store.folder.names(WORK)) - {"claim"}
            self.stages, self.finished = {name for name in names if "." not in name}, True
        else:
            self.stages, self.finished = set(), False

    def begin(self, name: str) -> None:
        if (stage := name.removeprefix(f"{WORK}/")) not in self._begun:
            self._begun.append(stage)
            self.stages.add(stage)
            self._save(finished=False)

    @contextmanager
    def intermediate(self) -> Iterator[None]:
        """Stages that are not needed once the block has succeeded, and that no run would repair."""
        start = len(self._begun)
        yield
        self.stages -= set(self._begun[start:])
        del self._begun[start:]

    def finish(self) -> None:
        self._save(finished=True)

    def _save(self, finished: bool) -> None:
        record = {"stages": np.array(sorted(self.stages), str), "finished": np.array(finished)}
        self.store.save_part(PLAN, record)
