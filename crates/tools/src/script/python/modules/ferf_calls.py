"""Pairs the calls of one thread's hardware trace with their returns, for the table `calls`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

# These are bits of a branch's flags.
CALL, RETURN, TRACE_BEGIN, TRACE_END = 2, 4, 256, 512
# These are bits of a row's flags.
NO_CALL, NO_RETURN, NON_CALL = 1, 2, 4
LONGEST_INSTRUCTION = 15

# A function is a symbol's id, or else 0 and an address.
NOWHERE = (0, 0)


class Branch(NamedTuple):
    sample: int
    time: int
    flags: int
    source: int
    target: int
    left: tuple[int, int]
    entered: tuple[int, int]
    is_to_start: bool


@dataclass
class Call:
    function: tuple[int, int]
    branch: Branch
    branches_before: int
    flags: int = 0
    # These two are 0 until a row needs them.
    row: int = 0
    path: int = 0

    def returns_to(self, address: int) -> bool:
        return not self.flags and 0 <= address - self.branch.source <= LONGEST_INSTRUCTION


class Tables(NamedTuple):
    """`path` gives the id of a call path from its parent's and a function, and the root's for no parent."""

    path: Callable[[int, tuple[int, int]], int]
    next_id: Callable[[], int]
    add_row: Callable[..., None]


class Stack:
    def __init__(self, tables: Tables, thread: int, command: int) -> None:
        self.tables, self.thread, self.command = tables, thread, command
        self.calls: list[Call] = []
        self.branches = self.time = 0
        # It is the branch at which the trace has paused, if it has.
        self.pause: Branch | None = None

    def path(self, depth: int) -> int:
        """Returns the id of the path through the outermost `depth` calls."""
        known = depth
        while known and not self.calls[known - 1].path:
            known -= 1
        path = self.calls[known - 1].path if known else self.tables.path(0, NOWHERE)
        for call in self.calls[known:depth]:
            call.path = path = self.tables.path(path, call.function)
        return path

    def pop(self, sample: int, flags: int) -> None:
        path, parent_path = self.path(len(self.calls)), self.path(len(self.calls) - 1)
        call = self.calls.pop()
        row, parent = call.row or self.tables.next_id(), 0
        if self.calls:
            parent = self.calls[-1].row = self.calls[-1].row or self.tables.next_id()
        times = (call.branch.time, self.time, self.branches - call.branches_before)
        ends = (call.branch.sample, sample, parent_path, call.flags | flags, parent)
        self.tables.add_row(row, self.thread, self.command, path, *times, *ends, 0, 0)

    def unwind(self, depth: int = 0, sample: int = 0) -> None:
        """Ends the calls beyond `depth`, whose returns were not seen."""
        while len(self.calls) > depth:
            self.pop(sample, NO_RETURN)

    def push(self, function: tuple[int, int], branch: Branch, flags: int = 0) -> None:
        self.calls.append(Call(function, branch, self.branches, flags))

    def leave(self, branch: Branch) -> None:
        for depth in range(len(self.calls), 0, -1):
            if self.calls[depth - 1].returns_to(branch.target):
                self.unwind(depth, branch.sample)
                self.pop(branch.sample, 0)
                return
        if branch.is_to_start:
            # It is a retpoline's jump, or the kernel's way to a signal handler.
            self.push(branch.entered, branch, NON_CALL)
            return
        # It returns from a function that was called before the trace began, or none of the calls can be trusted.
        self.unwind(1, branch.sample)
        self.pop(branch.sample, 0)
        self.push(branch.entered, branch, NO_CALL)

    def add(self, branch: Branch) -> None:
        if branch.flags & TRACE_BEGIN and not self.pause:
            # A trace that begins without having ended has lost a part, with any number of calls and returns.
            self.unwind()
        if not self.calls:
            self.push(branch.entered if branch.flags & TRACE_BEGIN else branch.left, branch, NO_CALL)
        self.branches, self.time = self.branches + 1, branch.time
        if branch.flags & TRACE_BEGIN:
            if self.calls[-1].branch is self.pause and not self.calls[-1].flags:
                self.pop(branch.sample, 0)
        elif branch.flags & CALL:
            # Code calls into the middle of its own function to learn its address, and does not return from that.
            if branch.target and (branch.is_to_start or branch.entered != branch.left):
                self.push(branch.entered, branch)
        elif branch.flags & RETURN and branch.target:
            self.leave(branch)
        elif branch.flags & TRACE_END:
            self.push(branch.entered, branch)
        elif branch.is_to_start and branch.entered != branch.left:
            self.push(branch.entered, branch, NON_CALL)
        self.pause = branch if branch.flags & TRACE_END else None
