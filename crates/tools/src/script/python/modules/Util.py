"""Times, statistics, and the names of syscalls and errors."""

from __future__ import annotations

# Scripts get these two modules by `from Util import *`.
import errno
import os  # noqa: F401
from typing import Any

from perf_trace_context import perf_script_context as _context

NSECS_PER_SEC = 1_000_000_000

# These are from the kernel's linux/futex.h.
FUTEX_WAIT = 0
FUTEX_WAKE = 1
FUTEX_PRIVATE_FLAG = 128
FUTEX_CLOCK_REALTIME = 256
FUTEX_CMD_MASK = ~(FUTEX_PRIVATE_FLAG | FUTEX_CLOCK_REALTIME)


def avg(total: float, n: float) -> float:
    return total / n


def nsecs(secs: int, nsecs: int) -> int:
    return secs * NSECS_PER_SEC + nsecs


def nsecs_secs(nsecs: int) -> float:
    """The result keeps its fraction, as it does under perf."""
    return nsecs / NSECS_PER_SEC


def nsecs_nsecs(nsecs: int) -> int:
    return nsecs % NSECS_PER_SEC


def nsecs_str(nsecs: int) -> str:
    seconds, rest = divmod(int(nsecs), NSECS_PER_SEC)
    return f"{seconds:5}.{rest:09}"


def add_stats(dict: dict[Any, Any], key: object, value: float) -> None:
    """Keeps a key's minimum, maximum, average and count. As under perf, the newest value is half of the average."""
    if key in dict:
        least, greatest, average, count = dict[key]
        dict[key] = (min(least, value), max(greatest, value), (average + value) / 2, count + 1)
    else:
        dict[key] = (value, value, value, 1)


def clear_term() -> None:
    print("\x1b[H\x1b[2J")


def syscall_name(id: int) -> str:
    """Returns a syscall's name on the recorded machine, or else its number."""
    return _context.syscall_names.get(id, str(id))


def strerror(nr: int) -> str:
    """Returns the name of an error, with either sign."""
    return errno.errorcode.get(abs(nr), f"Unknown {nr} errno")
