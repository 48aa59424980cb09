"""No fault of the cache of compiled kernels stops a run, or runs the wrong code."""

import errno
import runpy
from pathlib import Path

import numba
import pytest
from numba.core.codegen import JITCPUCodegen

SOURCE = "from daskgrn.kernels.jit import kernel\n@kernel\ndef add(x):\n    return x + {}\n"


@pytest.fixture
def call(tmp_path, monkeypatch):
    """Call a kernel as a new process would. Gives its result, and whether it was in the cache."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "source.py").write_text(SOURCE.format(1))

    def call(value=1):
        add = runpy.run_path(tmp_path / "source.py", run_name=__name__)["add"]
        return add(value), bool(add.stats.cache_hits)

    return call


def test_a_kernel_is_compiled_once_for_each_source(call, tmp_path):
    assert [call(), call(), call(0.5), call()] == [(2, False), (2, True), (1.5, False), (2, True)]
    (tmp_path / "source.py").write_text(SOURCE.format(10))
    assert [call(), call()] == [(11, False), (11, True)]


def test_a_full_disk(call, tmp_path, monkeypatch):
    def over_quota(path, _):
        path.touch()
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    monkeypatch.setattr(Path, "write_bytes", over_quota)
    assert [call(), call()] == [(2, False)] * 2 and not list(tmp_path.glob("cache/*/*"))


def test_a_damaged_file_is_replaced(call, tmp_path):
    call()
    (file,) = tmp_path.glob("cache/*/*")
    whole = file.read_bytes()
    for content in (b"", whole[:100], bytes(len(whole)), whole[:999] + bytes(999) + whole[1998:]):
        file.write_bytes(content)
        assert [call(), call()] == [(2, False), (2, True)]


def test_two_processors_never_load_each_others_code(call, tmp_path, monkeypatch):
    call()
    with monkeypatch.context() as patch:
        patch.setattr(JITCPUCodegen, "magic_tuple", lambda _: ("another processor",))
        assert [call(), call()] == [(2, False), (2, True)]
    assert call() == (2, True)
    first, second = tmp_path.glob("cache/*/*")
    content = first.read_bytes()
    first.write_bytes(second.read_bytes())
    second.write_bytes(content)
    assert call() == (2, False)
