"""The device that a run asks for, checked wherever its tiles will be computed."""

from collections.abc import Callable

from daskgrn.errors import InputError, check_choice, first_few
from daskgrn.estimators.base import Estimator
from daskgrn.estimators.device import backend
from daskgrn.execution.resources import active_client
from daskgrn.execution.workers import check_versions
from daskgrn.options import Device


def on_device(estimator: Estimator, device: str) -> Estimator:
    """The estimator that computes the same MI on this device."""
    if check_choice("device", device, Device) == "cpu":
        return estimator
    from daskgrn.estimators.device.estimator import OnDevice  # SciPy loads slowly.

    placed = OnDevice(estimator, device, backend.cuda)
    if not (client := active_client()):
        backend.opened(placed.find_backend)
        return placed
    check_versions(client)
    # A worker that joins later is checked by its first tile.
    answers = client.run(_fault, placed.find_backend, on_error="ignore")
    if faults := {worker: fault for worker, fault in answers.items() if fault}:
        first = next(iter(faults.values()))
        raise InputError(
            f"Every worker needs a GPU, and these lack one: {first_few(faults)}. {first}"
        )
    return placed


def _fault(find: Callable[[], backend.Backend]) -> str | None:
    try:
        backend.opened(find)
    except InputError as error:
        return str(error)
    return None
