"""Backends that run the GPU's code without one. Workers import this module too."""

import array_api_strict as strict
import numpy as np

from daskgrn.estimators.device.backend import Backend

downloads = []  # The shape of each result that has left the strict backend's device.


def on_numpy():
    return Backend(np, "cpu", np.asarray)


def on_strict():
    """Its arrays mix neither with NumPy's nor with those of its default device."""
    device = strict.Device("device1")

    def download(array):
        assert array.device == device
        downloads.append(array.shape)
        return np.asarray(array.to_device(strict.Device("CPU_DEVICE")))

    return Backend(strict, device, download)
