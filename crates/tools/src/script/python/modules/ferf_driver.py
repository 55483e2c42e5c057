"""Runs a perf script on the messages that ferf sends.

The arguments are a socket's descriptor, ferf's binary, whether --itrace was given, the script, and its arguments.
The driver answers once, with a line of JSON that lists the handlers. It then reads pickled lists of messages, and
None after the last. A message is a name and its arguments. Names that start with @ are the driver's own, and the others
are handlers.
"""

from __future__ import annotations

import gc
import json
import os
import pickle
import signal
import sys
import traceback
from collections import defaultdict
from collections.abc import Callable
from functools import reduce
from operator import iconcat
from types import ModuleType
from typing import Any, BinaryIO

import perf_trace_context
from perf_trace_context import perf_script_context as context

COMMON_KEYS = ("common_cpu", "common_s", "common_ns", "common_pid", "common_comm")


def ignore(*_arguments: object) -> None:
    """Stands in for a handler that the script lacks."""


def parameter_count(function: object) -> int:
    code = getattr(function, "__code__", None)
    return int(code.co_argcount) if code else 0


class Driver:
    def __init__(self, script: dict[str, Any]) -> None:
        self.script = script
        self.functions = {name: value for name, value in script.items() if callable(value)}
        self.process_event = self.functions.get("process_event", ignore)
        self.tracepoints: dict[int, tuple[str, list[str], Callable[..., object] | None]] = {}
        self.handlers: dict[str, Callable[..., object]] = defaultdict(lambda: ignore, self.functions)
        self.handlers["@sample"] = self.sample
        self.handlers["@format"] = self.format
        self.handlers["@tracepoint"] = self.tracepoint
        self.handlers["@line"] = context.set_line
        self.handlers["@instruction"] = context.set_instruction
        self.handlers["@syscalls"] = context.syscall_names.update
        self.exports = bool(script.get("perf_db_export_mode"))
        if self.exports:
            from ferf_database import Database

            self.handlers.update(Database(script).handlers())

    def sample(self, sample: dict[str, Any], frames: list[list[Any]]) -> None:
        sample["callchain"] = reduce(iconcat, frames, [])
        self.process_event(sample)

    def format(self, event: int, name: str, fields: list[str], print_format: str) -> None:
        self.tracepoints[event] = (name, fields, self.functions.get(name))
        if "__print_" in print_format:
            from ferf_formats import define_names

            define_names(name, print_format)

    def tracepoint(
        self,
        event: int,
        state: tuple[int, int, int],
        common: tuple[Any, ...],
        values: tuple[Any, ...],
        frames: list[list[Any]],
        *sample: dict[str, Any],
    ) -> None:
        name, fields, handler = self.tracepoints[event]
        context.common = state
        chain: list[Any] = reduce(iconcat, frames, [])
        if sample:
            sample[0]["callchain"] = chain
        if handler:
            handler(name, context, *common, chain, *values, *sample)
        else:
            keys = (*COMMON_KEYS, "common_callchain", *fields)
            pairs = dict(zip(keys, (*common, chain, *values)))  # noqa: B905 (Python 3.8 has no `strict`.)
            self.functions["trace_unhandled"](name, context, pairs, *sample)

    def read(self, stream: BinaryIO) -> bool:
        """Returns whether ferf has sent all messages."""
        load, handlers = pickle.Unpickler(stream).load, self.handlers
        while True:
            # A batch is many small objects without cycles, which would only keep the collector busy.
            collects = gc.isenabled()
            gc.disable()
            try:
                batch = load()
            except (EOFError, pickle.UnpicklingError):
                return False
            if batch is None:
                if collects:
                    gc.enable()
                return True
            batch.reverse()
            if collects:
                gc.enable()
            while batch:
                name, arguments = batch.pop()
                handlers[name](*arguments)


def run(descriptor: int, path: str) -> int:
    with open(path, "rb") as file:
        source = file.read()
    script = ModuleType("__main__")
    vars(script).update(__file__=path, perf_script_context=context)
    sys.modules["ferf_driver"], sys.modules["__main__"] = sys.modules["__main__"], script
    sys.path.insert(0, os.path.dirname(os.path.abspath(path)))
    exec(compile(source, path, "exec", dont_inherit=True), vars(script))
    vars(script).get("trace_begin", ignore)()

    driver = Driver(vars(script))
    answer = {
        "functions": {name: parameter_count(function) for name, function in driver.functions.items()},
        "exports": driver.exports,
        "pairs_calls": driver.exports and bool(vars(script).get("perf_db_export_calls")),
        "itrace": context.itrace_options,
        # Looking lines up is slow, and ferf is ahead of the script, so this has to be known beforehand.
        "source_lines": b"perf_sample_src" in source,
        "instructions": b"perf_sample_insn" in source,
    }
    context.has_itrace_options = True
    with open(descriptor, "wb", closefd=False) as out:
        out.write(json.dumps(answer).encode() + b"\n")
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        # After the first Ctrl-C ferf ends the input, so that the script can sum up. A second one stops the script.
        signal.signal(signal.SIGINT, lambda *_: signal.signal(signal.SIGINT, signal.default_int_handler))
    with open(descriptor, "rb", buffering=1 << 16) as stream:
        if not driver.read(stream):
            return 255
    signal.signal(signal.SIGINT, signal.default_int_handler)
    driver.handlers["@end"]()
    vars(script).get("trace_end", ignore)()
    return 0


def main() -> int:
    descriptor, perf_trace_context.FERF = int(sys.argv[1]), sys.argv[2]
    context.has_itrace_options = sys.argv[3] == "true"
    del sys.argv[:4]
    os.set_inheritable(descriptor, False)
    # A script's output often goes to `head`, which is no error.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        return run(descriptor, sys.argv[0])
    except (Exception, KeyboardInterrupt) as error:
        frames = error.__traceback__
        while frames and os.path.basename(frames.tb_frame.f_code.co_filename).startswith("ferf_"):
            frames = frames.tb_next
        sys.stdout.flush()
        traceback.print_exception(type(error), error, frames)
        return 130 if isinstance(error, KeyboardInterrupt) else 1


if __name__ == "__main__":
    sys.exit(main())
