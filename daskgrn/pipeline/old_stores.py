"""Which options resume a store that 0.1.0 made, whose defaults were others."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from daskgrn.errors import InputError
from daskgrn.execution.store import Store
from daskgrn.io.names import read_names
from daskgrn.preprocess.loading import load_expression


@contextmanager
def with_advice_on_old_stores(place: Any, keywords: Mapping[str, Any]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        with suppress(InputError):  # It may be no store at all.
            header = Store.at(place).header() if str(error).endswith("that one.") else {}
            if header.get("package_version") == "0.1.0" and (options := _options(header, keywords)):
                error.args = (
                    f"{place} was made with the defaults of daskgrn 0.1.0. To resume it, add "
                    f"{options}. For today's better defaults, use another store.",
                )
        raise


def _options(header: dict[str, Any], keywords: Mapping[str, Any]) -> str:
    listed = keywords.get("regulators")
    plain = {**keywords, "regulators": None if listed is None else read_names(listed)}

    def fits(transform: str) -> bool:
        with suppress(InputError):
            found = load_expression(keywords["expression"], **plain | {"transform": transform})
            return found.fingerprint == header["fingerprint"]
        return False

    # The old default was one of the last three.
    fitting = next(
        filter(fits, dict.fromkeys([keywords["transform"], "none", "log1p", "rank"])), ""
    )
    options = [f'`transform="{fitting}"`'] * (fitting != keywords["transform"])
    options += ['`given="all"`'] * (header["job"] == "citest" and keywords["given"] is None)
    return " and ".join(options) if fitting else ""
