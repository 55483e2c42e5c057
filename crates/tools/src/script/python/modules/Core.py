"""Names for the flags and symbolic values in tracepoints' fields, and small helpers for handlers."""

from __future__ import annotations

from collections import defaultdict
from typing import Any


def autodict() -> defaultdict[Any, Any]:
    """Returns a dictionary that makes nested ones as they are used."""
    return defaultdict(autodict)


flag_fields = autodict()
symbolic_fields = autodict()
trace_flags = {0: "NONE", 1: "IRQS_OFF", 2: "IRQS_NOSUPPORT", 4: "NEED_RESCHED", 8: "HARDIRQ", 16: "SOFTIRQ"}


def define_flag_field(event_name: str, field_name: str, delim: str) -> None:
    flag_fields[event_name][field_name]["delim"] = delim


def define_flag_value(event_name: str, field_name: str, value: int, field_str: str) -> None:
    flag_fields[event_name][field_name]["values"][value] = field_str


def define_symbolic_field(event_name: str, field_name: str) -> None:
    symbolic_fields[event_name].setdefault(field_name, autodict())


def define_symbolic_value(event_name: str, field_name: str, value: int, field_str: str) -> None:
    symbolic_fields[event_name][field_name]["values"][value] = field_str


def _set_flags(names: dict[int, str], value: int) -> list[str]:
    if value == 0:
        return [names[0]] if 0 in names else []
    found = []
    for mask in sorted(filter(None, names)):
        if value & mask == mask:
            found.append(names[mask])
            value ^= mask
    return found


def flag_str(event_name: str, field_name: str, value: int) -> str:
    """Returns the names of the flags that are set in a field's value."""
    field = flag_fields[event_name][field_name]
    separator = f" {field['delim']} " if field["delim"] else ""
    return separator.join(_set_flags(field["values"], value))


def symbol_str(event_name: str, field_name: str, value: int) -> str:
    """Returns the name of a field's value, which is empty if it has none."""
    return str(symbolic_fields[event_name][field_name]["values"].get(value, ""))


def trace_flag_str(value: int) -> str:
    """Spells out what `common_flags` returns."""
    return " | ".join(_set_flags(trace_flags, value))


def taskState(state: int) -> str:
    return {0: "R", 1: "S", 2: "D", 64: "DEAD"}.get(state, "Unknown")


class EventHeaders:
    """Holds the arguments that every tracepoint's handler gets."""

    def __init__(
        self,
        common_cpu: int,
        common_secs: int,
        common_nsecs: int,
        common_pid: int,
        common_comm: str,
        common_callchain: list[Any],
    ) -> None:
        self.cpu, self.secs, self.nsecs = common_cpu, common_secs, common_nsecs
        self.pid, self.comm, self.callchain = common_pid, common_comm, common_callchain

    def ts(self) -> int:
        return self.secs * 1_000_000_000 + self.nsecs

    def ts_format(self) -> str:
        return f"{self.secs}.{self.nsecs // 1000}"
