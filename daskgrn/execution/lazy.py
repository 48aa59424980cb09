"""Values that are not computed yet, and the one place where they become a Dask graph.

Dask holds a task's result until everything that needs it has run, so two passes over a matrix
would hold all of it. A *view* avoids that: it is cheap to make again, and is made inside each
task that uses it.
"""

import os
import uuid
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np
from dask.optimization import cull
from dask.task_spec import Alias, DataNode, List, Task, TaskRef

from daskgrn.errors import InputError, RunError
from daskgrn.execution.resources import single_threaded_blas
from daskgrn.version import __version__

Graph = dict[Any, Any]

_FAN_IN = 8
_TOKEN, _NUMBERS = uuid.uuid4().hex[:16], count()


@dataclass(frozen=True, eq=False, slots=True)
class Lazy:
    """A call. An argument that is Lazy, or a list of them, arrives computed."""

    function: Callable[..., Any] | None
    arguments: tuple[Any, ...] = ()
    key: Any = None  # None for a view.
    what: str = ""  # Names the work in an error. Only long work has it.
    graph: Mapping[Any, Any] | None = None  # Without a function: the graph that has `key`.


@dataclass(frozen=True, eq=False)
class InTurn:
    """An argument that arrives as an iterator, which makes each view when it is reached.

    Freeing a whole band of blocks at once would keep other threads from the interpreter.
    """

    values: Sequence[Any]


def view(function: Callable[..., Any], *arguments: Any, what: str = "") -> Lazy:
    return Lazy(function, arguments, what=what)


def task(function: Callable[..., Any], *arguments: Any, what: str = "") -> Lazy:
    """A call that runs once, however many use its result."""
    return Lazy(function, arguments, _new_key(function, what), what)


def shared(value: object) -> Lazy:
    """An argument for many tasks, which is sent to each worker once."""
    key = _new_key(shared)
    return external(key, {key: DataNode(key, value)})


def external(key: Hashable, graph: Mapping[Any, Any]) -> Lazy:
    return Lazy(None, key=key, graph=graph)


def tree_reduce(combine: Callable[..., Any], parts: list[Lazy], *arguments: Any) -> Lazy:
    """`combine(list of parts, *arguments)`, applied in a tree until one result is left."""
    while len(parts) > 1:
        starts = range(0, len(parts), _FAN_IN)
        parts = [task(combine, parts[at : at + _FAN_IN], *arguments) for at in starts]
    return parts[0]


def _new_key(function: object, what: str = "") -> Hashable:
    name = getattr(function, "__name__", "call").strip("_<>")
    return f"{name}-{_TOKEN}{os.getpid():016x}", next(_NUMBERS), what


def as_graph(values: Sequence[Lazy]) -> tuple[Graph, list[Any]]:
    """The graph of all that `values` need, and their keys in it."""
    graph: Graph = {}
    nodes: dict[Lazy, Any] = {}
    externals: dict[int, Mapping[Any, Any]] = {}

    def node(value: Any) -> Any:
        if isinstance(value, list) and value and isinstance(value[0], Lazy):
            return List(*map(node, value))
        if isinstance(value, InTurn):
            calls = [node(each) for each in value.values]
            calls = [Alias(call.key) if isinstance(call, TaskRef) else call for call in calls]
            needed = list(dict.fromkeys(key for call in calls for key in call.dependencies))
            return Task(None, _in_turn, InTurn(calls), InTurn(needed), *map(TaskRef, needed))
        if not isinstance(value, Lazy):
            return value
        if value not in nodes:
            nodes[value] = TaskRef(value.key) if value.key else call(value)
            if value.graph is not None:
                externals[id(value.graph)] = value.graph
            elif value.key:
                graph[value.key] = call(value)
        return nodes[value]

    def call(value: Lazy) -> Task:
        guard = (_guarded, __version__, value.what) if value.key or value.what else ()
        return Task(value.key, *guard, value.function, *map(node, value.arguments))

    owned = [v if v.key else replace(v, key=_new_key(v.function, v.what)) for v in values]
    keys = [node(value).key for value in owned]
    for other in externals.values():
        graph.update(other)
    return cull(graph, keys)[0], keys


def _in_turn(calls: InTurn, keys: InTurn, *results: Any) -> Iterator[Any]:
    """The first two are wrapped, so that Dask does not look into them."""
    by_key = dict(zip(keys.values, map(_aligned, results), strict=True))
    return (call(by_key) for call in calls.values)


def is_long(node: Any) -> bool:
    return isinstance(node, Task) and node.func is _guarded and bool(node.args[1])


def _guarded(version: str, what: str, function: Callable[..., Any], *arguments: Any) -> Any:
    if version != __version__:  # A worker may join after the others were checked.
        raise InputError(f"Every worker needs daskgrn {version}; one has {__version__}.")
    arguments = _aligned(arguments)
    with single_threaded_blas():
        return with_task_context(what, function, *arguments) if what else function(*arguments)


def _aligned(argument: Any) -> Any:
    """An array from the network may start at any byte, and NumPy would multiply it differently."""
    if type(argument) in (list, tuple):
        return type(argument)(map(_aligned, argument))
    if isinstance(argument, tuple) and hasattr(argument, "_make"):
        return argument._make(map(_aligned, argument))
    is_askew = isinstance(argument, np.ndarray) and not argument.flags.aligned
    return argument.copy("K") if is_askew else argument


def with_task_context(what: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function, so that a failure says what it was working on."""
    try:
        return function(*arguments)
    except (InputError, RunError):
        raise
    except Exception as error:
        raise RunError(f"The task for {what} failed: {error!r}") from error
