"""What a run's store holds, and whether it is whole."""

from dataclasses import dataclass
from typing import Any

from daskgrn.errors import InputError, aligned
from daskgrn.execution.journal import Journal
from daskgrn.execution.store import DIMENSIONS, GROUPS, PLAN, WORK, Store


@dataclass(frozen=True, repr=False)
class StoreStatus:
    """What a run's store holds."""

    header: dict[str, Any]  # Format and package versions, job, fingerprint and settings.
    pieces: dict[str, tuple[int, int]]  # For each stage begun: how many are whole, of how many.
    damaged: tuple[str, ...] = ()  # What else is missing or damaged, such as the genes' names.
    finished: bool = True  # Whether the last run reached its end.

    @property
    def complete(self) -> bool:
        whole = all(done == total for done, total in self.pieces.values()) and not self.damaged
        return bool(self.pieces) and whole and self.finished

    def __repr__(self) -> str:
        about = {name.replace("_", " "): value for name, value in self.header.items()}
        about["settings"] = ", ".join(f"{k} {v}" for k, v in self.header["settings"].items())
        for name, (done, total) in self.pieces.items():
            about[name] = f"{done:,} of {total:,} pieces done and verified"
        if self.damaged:
            about["missing or damaged"] = ", ".join(self.damaged)
        if not self.finished:
            about["last run"] = "has not finished"
        about["state"] = "complete" if self.complete else "incomplete: run the same command again"
        return aligned(about)


def status_of(opened: Store) -> StoreStatus:
    header, journal, pieces, damaged = opened.header(), Journal(opened), {}, []
    has_mi = header["job"] == "mi"
    for stage in ["mi"] * has_mi + sorted(journal.stages - {"mi"}):
        if matrix := opened.matrix(stage if stage == "mi" else f"{WORK}/{stage}"):
            total = matrix.array.nchunks
            pieces[stage] = total - len(matrix.missing(f"Verifying {stage}")), total
        elif plan := opened.load_part(f"{stage}/{PLAN}"):
            total = int(plan["parts"])
            pieces[stage] = sum(bool(opened.load_part(f"{stage}/{i}")) for i in range(total)), total
        elif not opened.load_part(stage):
            damaged.append(stage)
    damaged += [
        f"{axis} names" for axis in DIMENSIONS * has_mi if not opened.load_labels(axis).size
    ]
    for name in opened.folder.names(f"{WORK}/{GROUPS}"):
        try:
            inner = status_of(Store.at(f"{opened.url}/{WORK}/{GROUPS}/{name}"))
        except InputError:
            damaged.append(name)
        else:
            pieces |= {f"{name} {stage}": counts for stage, counts in inner.pieces.items()}
            damaged += [f"{name} {part}" for part in inner.damaged]
    return StoreStatus(header, pieces, tuple(damaged), journal.finished)
