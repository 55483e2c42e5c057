"""The database export interface: each thing gets a row of its table, before the first row that refers to it."""

from __future__ import annotations

import itertools
import os
from collections import defaultdict
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

from ferf_calls import NOWHERE, TRACE_BEGIN, TRACE_END, Branch, Stack, Tables

MACHINE = 1
UNKNOWN_BINDING = -1
IN_TRANSACTION = 1024
# These bits of a branch's flags make up its type.
TYPE_BITS = 0xBFF
BRANCH_TYPES = {
    0: "no branch",
    3: "call",
    5: "return",
    9: "conditional jump",
    1: "unconditional jump",
    67: "software interrupt",
    69: "return from interrupt",
    19: "system call",
    21: "return from system call",
    33: "asynchronous branch",
    99: "hardware interrupt",
    129: "transaction abort",
    257: "trace begin",
    513: "trace end",
    2051: "vm entry",
    4099: "vm exit",
}


class Command(NamedTuple):
    """A command is one period in which a thread has one name."""

    tid: int
    name: str
    start: int = 0
    is_exec: bool = False


def signed(number: int) -> int:
    """Databases have no unsigned integers of 64 bits."""
    return number - (1 << 64) if number >= 1 << 63 else number


class Database:
    def __init__(self, script: dict[str, Any]) -> None:
        self.script = script
        self.with_chains = bool(script.get("perf_db_export_callchains"))
        self.ids: dict[str, dict[object, int]] = defaultdict(dict)
        self.objects: dict[str, tuple[str, str]] = {}
        self.commands: dict[int, Command] = {}
        self.executed: dict[int, Command] = {}
        self.samples = self.switches = 0
        self.pairs_calls = bool(script.get("perf_db_export_calls"))
        self.tables = Tables(self.path, itertools.count(1).__next__, partial(self.call, "call_return_table"))
        self.stacks: dict[object, Stack] = {}
        for flags, name in BRANCH_TYPES.items():
            self.call("branch_type_table", flags, name)
        for flags, name in BRANCH_TYPES.items():
            if flags != 1 and not flags & (TRACE_BEGIN | TRACE_END):
                self.call("branch_type_table", flags | TRACE_BEGIN, f"trace begin / {name}")
                self.call("branch_type_table", flags | TRACE_END, f"{name} / trace end")

    def handlers(self) -> dict[str, Callable[..., object]]:
        return {
            "@object": self.add_object,
            "@comm": self.rename,
            "@fork": self.fork,
            "@switch": self.switch,
            "@export": self.sample,
            "@end": self.end,
        }

    def call(self, handler: str, *arguments: object) -> None:
        if handler in self.script:
            self.script[handler](*arguments)

    def row(self, table: str, key: object, *columns: object) -> int:
        """Returns the id of a row, which is exported if its key is new."""
        ids = self.ids[table]
        if key not in ids:
            ids[key] = len(ids) + 1
            self.call(table, ids[key], *columns)
        return ids[key]

    def add_object(self, path: str, name: str, build_id: str) -> None:
        self.objects[path] = (name, build_id)

    def rename(self, tid: int, name: str, time: int, is_exec: bool) -> None:
        self.commands[tid] = Command(tid, name, time, is_exec)
        if is_exec:
            self.executed[tid] = self.commands[tid]

    def fork(self, tid: int, parent: int, time: int) -> None:
        self.executed.pop(tid, None)
        if parent in self.commands:
            self.rename(tid, self.commands[parent].name, time, False)

    def command_row(self, command: Command, thread: int) -> int:
        return self.row("comm_table", command, command.name, thread, command.start, int(command.is_exec))

    def thread(self, pid: int, tid: int, name: str) -> tuple[int, int]:
        """Returns the ids of a thread and of the command that its process runs."""
        self.row("machine_table", MACHINE, -1, "")
        if tid not in self.commands or self.commands[tid].name != name:
            self.commands[tid] = Command(tid, name)
        threads = self.ids["thread_table"]
        process = threads.get((pid, pid), len(threads) + 1)
        self.row("thread_table", (pid, pid), MACHINE, process, pid, pid)
        running = self.executed.get(pid) or self.commands.get(pid) or Command(pid, f":{pid}")
        is_new = running not in self.ids["comm_table"]
        command = self.command_row(running, process)
        if is_new:
            self.row("comm_thread_table", (command, process), command, process)
        is_new = (pid, tid) not in threads
        thread = self.row("thread_table", (pid, tid), MACHINE, process, pid, tid)
        if is_new:
            self.row("comm_thread_table", (command, thread), command, thread)
        self.command_row(self.commands[tid], thread)
        return thread, command

    def place(self, entry: dict[str, Any], offset: int) -> tuple[int, int, int]:
        """Returns the ids of a frame's object and symbol, and the distance from the symbol's start."""
        if "dso" not in entry:
            return 0, 0, 0
        path = entry["dso"]
        name, build_id = self.objects.get(path) or (os.path.basename(path), "")
        dso = self.row("dso_table", path, MACHINE, name, path, build_id)
        symbol = entry.get("sym") or {"start": offset, "end": offset, "name": "unknown"}
        columns = (dso, signed(symbol["start"]), signed(symbol["end"]), UNKNOWN_BINDING, symbol["name"])
        return dso, self.row("symbol_table", columns, *columns), entry.get("sym_off", 0)

    def function(self, entry: dict[str, Any]) -> tuple[int, int]:
        return (self.place(entry, 0)[1], 0) if "sym" in entry else (0, signed(entry.get("ip", 0)))

    def path(self, parent: int, function: tuple[int, int]) -> int:
        return self.row("call_path_table", (parent, function), parent, *function)

    def call_path(self, frames: list[list[dict[str, Any]]]) -> int:
        if not (self.with_chains and frames):
            return 0
        functions = [self.function(entry) for frame in frames[::-1] for entry in frame[::-1]]
        return reduce(self.path, functions, self.path(0, NOWHERE))

    def pair(self, of: dict[str, Any], thread: int, command: int, branch: Branch) -> None:
        # Each CPU's idle task has the same id.
        key = (thread, of["cpu"] if of["tid"] == 0 else None)
        if key in self.stacks and self.stacks[key].command != command:
            self.stacks.pop(key).unwind()
        if key not in self.stacks:
            self.stacks[key] = Stack(self.tables, thread, command)
        self.stacks[key].add(branch)

    def end(self) -> None:
        for stack in self.stacks.values():
            stack.unwind()

    def sample(
        self,
        event: int,
        sample: dict[str, Any],
        frames: list[list[dict[str, Any]]],
        ends: list[list[dict[str, Any]]],
        flags: int,
        *synthetic_config: int,
    ) -> None:
        """`ends` has the sampled frame, and then that of a branch's target if there is one."""
        of = sample["sample"]
        event_id = self.row("evsel_table", event, sample["ev_name"])
        thread, command = self.thread(of["pid"], of["tid"], sample["comm"])
        place = self.place(ends[0][-1], of["ip"] - sample.get("dso_map_start", 0) + sample.get("map_pgoff", 0))
        path = self.call_path(frames)
        offset = of["addr"] - of.get("addr_dso_map_start", 0) + of.get("addr_map_pgoff", 0)
        target = self.place(ends[1][-1] if ends[1:] else {}, offset)
        cpu = -1 if of["cpu"] == 0xFFFFFFFF else of["cpu"]
        self.samples += 1
        if flags and self.pairs_calls and ends[1:]:
            left, entered = self.function(ends[0][-1]), self.function(ends[1][-1])
            is_to_start = ends[1][-1].get("sym_off") == 0
            branch = Branch(self.samples, of["time"], flags, of["ip"], of["addr"], left, entered, is_to_start)
            self.pair(of, thread, command, branch)
        row = (
            *(self.samples, event_id, MACHINE, thread, command, *place, of["ip"], of["time"], cpu, *target),
            *(of["addr"], of["period"], of["weight"], of["transaction"], of["datasrc"]),
            *(flags & TYPE_BITS, int(bool(flags & IN_TRANSACTION)), path, 0, 0, flags),
            *(of["id"], of["stream_id"], of["ins_lat"]),
        )
        self.call("sample_table", *map(signed, row))
        if synthetic_config:
            self.call("synth_data", self.samples, *synthetic_config, sample["raw_buf"])

    def switch(self, time: int, cpu: int, is_out: bool, is_preempted: bool, *tasks: tuple[int, int, str]) -> None:
        """`tasks` has the thread of the record, and the other one if the record names it."""
        self.row("machine_table", MACHINE, -1, "")
        own, other = [*(self.thread(*task) for task in tasks), (0, 0)][:2]
        if len(tasks) == 2 and tasks[0][1] == tasks[1][1] == 0:
            return
        self.switches += 1
        leaving, entering = (own, other) if is_out else (other, own)
        flags = is_out | is_preempted << 1
        self.call("context_switch_table", self.switches, MACHINE, time, cpu, *leaving, *entering, flags)
