"""What a handler can ask about the sample that it has been given."""

from __future__ import annotations

__all__ = [
    "common_flags",
    "common_lock_depth",
    "common_pc",
    "perf_config_get",
    "perf_sample_insn",
    "perf_sample_srccode",
    "perf_sample_srcline",
    "perf_script_context",
    "perf_set_itrace_options",
]

# The driver sets this to the path of ferf's binary.
FERF = "ferf"


class Context:
    def __init__(self) -> None:
        # These are a tracepoint's preemption count, flags and lock depth.
        self.common = (-1, -1, -1)
        self.line: tuple[str | None, int] | None = None
        self.instruction: bytes | None = None
        self.has_itrace_options = False
        self.itrace_options: str | None = None
        self.syscall_names: dict[int, str] = {}

    def set_line(self, file: str, number: int) -> None:
        self.line = (file or None, number)

    def set_instruction(self, instruction: bytes) -> None:
        self.instruction = instruction


perf_script_context = Context()


def common_pc(context: Context) -> int:
    return context.common[0]


def common_flags(context: Context) -> int:
    return context.common[1]


def common_lock_depth(context: Context) -> int:
    return context.common[2]


def perf_sample_srcline(context: Context) -> tuple[str | None, int]:
    """Returns the source file and line of the sampled instruction."""
    if context.line is None:
        raise RuntimeError("ferf looks up source lines only if the script's main file names perf_sample_srcline")
    return context.line


def perf_sample_srccode(context: Context) -> tuple[str | None, int, str | None]:
    """Returns the same, and the text of that line."""
    import linecache

    file, number = perf_sample_srcline(context)
    text = linecache.getline(file, number) if file else ""
    return file, number, text.rstrip("\n") if text else None


def perf_config_get(name: str) -> str | None:
    import subprocess

    answer = subprocess.run([FERF, "config", name], capture_output=True, text=True, check=False).stdout
    _, is_set, value = answer.rstrip("\n").partition("=")
    return value if is_set else None


def perf_sample_insn(context: Context) -> bytes | None:
    """Returns the bytes of the sampled instruction."""
    if context.instruction is None:
        raise RuntimeError("ferf reads instructions only if the script's main file names perf_sample_insn")
    return context.instruction or None


def perf_set_itrace_options(context: Context, options: str) -> int:
    """Returns 0, or 1 if --itrace or an earlier call has set the options, or if decoding has begun."""
    if context.has_itrace_options:
        return 1
    context.itrace_options, context.has_itrace_options = options, True
    return 0
