"""Tile sizes, from the cost of a pair, the memory and the cores."""

import math

from daskgrn.execution.resources import active_client, cores, job_memory

TASK_SECONDS = 0.5  # Little is lost in a crash, and Ctrl-C answers soon.
SHORTEST_TASK_SECONDS = 0.005  # Below this, scheduling costs more than sharing the work saves.
SCHEDULER_SECONDS_PER_TILE = 0.015  # So that many cores leave the scheduler some slack.
# So that the last task leaves the other cores idle only briefly. A cluster's tasks cost more.
TASKS_PER_THREAD, TASKS_PER_CLUSTER_CORE = 32, 16
LONGEST_SIDE = 960  # Rows a power of two apart would fight for the same cache lines.
TALLEST = 2048


def task_bytes() -> int:
    """What one of a task's inputs may take. Several are alive in each thread."""
    if active_client():
        return 512 << 20
    return min(64 << 20, job_memory() // (12 * cores()))


def tile_shape(
    rows: int, columns: int, seconds_per_pair: float, bytes_per_item: float, tall: bool = False
) -> tuple[int, int]:
    """Rows and columns of a tile. They are equal if the matrix is square.

    A `tall` tile has as many rows as can be held, since they share the work on each column.
    """
    pairs = rows * columns - rows * rows / 2
    longest = max(TASK_SECONDS, cores() * SCHEDULER_SECONDS_PER_TILE)
    tasks = cores() * (TASKS_PER_CLUSTER_CORE if active_client() else TASKS_PER_THREAD)
    seconds = pairs * seconds_per_pair / tasks
    area = min(max(seconds, SHORTEST_TASK_SECONDS), longest) / seconds_per_pair
    # Whole bands of tiles, across or down the matrix, are the inputs of later tasks.
    most_items = min(
        task_bytes() / max(bytes_per_item, 1), LONGEST_SIDE * (4 if active_client() else 1)
    )
    height = _whole_vectors(min(math.sqrt(area), most_items, task_bytes() / (4 * columns)))
    if tall:
        most_rows = min(TALLEST, 4 * task_bytes() / max(bytes_per_item, 4 * columns))
        height = _whole_vectors(min(most_rows, rows / 4) if rows == columns else most_rows)
    if rows == columns:
        return min(height, rows), min(height, columns)
    height = math.ceil(rows / math.ceil(rows / height))
    width = _whole_vectors(min(area / height, most_items, task_bytes() / (4 * rows)))
    return height, min(width, columns)


def _whole_vectors(size: float) -> int:
    """Kernels work on 16 or 64 columns at once."""
    step = 64 if size >= 48 else 16
    return step * max(1, round(size / step))
