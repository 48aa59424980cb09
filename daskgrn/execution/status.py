"""What a run's store holds, and whether it is whole."""

from dataclasses import dataclass
from typing import Any

from daskgrn.errors import aligned
from daskgrn.execution.store import PLAN, WORK, Store


@dataclass(frozen=True, repr=False)
class StoreStatus:
    """What a run's store holds."""

    header: dict[str, Any]  # Format and package versions, job, fingerprint and settings.
    pieces: dict[str, tuple[int, int]]  # For each stage begun: how many are whole, of how many.

    @property
    def complete(self) -> bool:
        return bool(self.pieces) and all(done == total for done, total in self.pieces.values())

    def __repr__(self) -> str:
        about = {name.replace("_", " "): value for name, value in self.header.items()}
        about["settings"] = ", ".join(f"{k} {v}" for k, v in self.header["settings"].items())
        for name, (done, total) in self.pieces.items():
            about[name] = f"{done:,} of {total:,} pieces done and verified"
        about["state"] = "complete" if self.complete else "incomplete: run the same command again"
        return aligned(about)


def status_of(opened: Store) -> StoreStatus:
    header, pieces = opened.header(), {}
    listed = opened.files.glob(f"{opened.url}/{WORK}/*")
    stages = sorted(path.rstrip("/").rsplit("/", 1)[-1] for path in listed)
    for name in ("mi", *(f"{WORK}/{stage}" for stage in stages if "." not in stage)):
        stage = name.removeprefix(f"{WORK}/")
        if stage == "claim":
            continue
        if matrix := opened.matrix(name):
            total = matrix.array.nchunks
            pieces[stage] = total - len(matrix.missing(f"Verifying {stage}")), total
        elif plan := opened.load_part(f"{stage}/{PLAN}"):
            total = int(plan["parts"])
            pieces[stage] = sum(bool(opened.load_part(f"{stage}/{i}")) for i in range(total)), total
    return StoreStatus(header, pieces)
