"""Python programs with known call trees. The arguments are a function's name, and the CPU seconds that it is to take.

Tests find a line by the word in its comment.
"""

import asyncio
import ctypes
import hashlib
import os
import sys
import threading
import time
import zlib
from collections.abc import Callable, Iterator

DATA = bytes(range(256)) * 16
MORE_DATA = DATA * 8


def spin(seconds: float) -> None:
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        total = 0
        for number in range(20000):
            total += number * number  # spin


def heavy(seconds: float) -> None:
    spin(0.75 * seconds)  # heavy


def light(seconds: float) -> None:
    spin(0.25 * seconds)  # light


def split(seconds: float) -> None:
    heavy(seconds)  # first
    light(seconds)  # second


def produce(seconds: float) -> Iterator[int]:
    yield 0
    spin(seconds)  # produce


def generator(seconds: float) -> None:
    sum(produce(seconds))  # generator


async def serve(seconds: float) -> None:
    await asyncio.sleep(0)
    spin(seconds)  # serve


async def handle(seconds: float) -> None:
    await serve(seconds)  # handle


def coroutine(seconds: float) -> None:
    asyncio.run(handle(seconds))


def in_thread(seconds: float) -> None:
    spin(seconds)  # in_thread


def thread(seconds: float) -> None:
    worker = threading.Thread(target=in_thread, args=(seconds,))
    worker.start()
    worker.join()


def forked(seconds: float) -> None:
    child = os.fork()
    if child == 0:
        spin(seconds)  # forked
        os._exit(0)
    os.waitpid(child, 0)


def callback(seconds: float) -> None:
    def größer(_left: int, _right: int) -> int:
        spin(seconds)  # compare
        return 0

    compare = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(größer)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, compare)  # callback


def recursive(seconds: float, depth: int = 300) -> None:
    if depth > 0:
        recursive(seconds, depth - 1)
    else:
        spin(seconds)


def everything(seconds: float) -> None:
    for part in (split, generator, coroutine, thread, forked, callback, recursive):
        part(seconds)  # everything


def squeeze() -> None:
    zlib.compress(DATA)


def digest() -> None:
    hashlib.sha256(DATA * 4).digest()


def alternate(seconds: float) -> None:
    """Changes between two functions far more often than they can be read."""
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        squeeze()
        digest()


def relay(work: Callable[[bytes], object], data: bytes) -> None:
    work(data)


def relay_squeeze() -> None:
    relay(zlib.compress, DATA)


def relay_digest() -> None:
    relay(hashlib.sha256, MORE_DATA)


def take_turns(seconds: float) -> None:
    """Has two callers share a function, whose frame is at one address for both."""
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        relay_squeeze()
        relay_digest()


def fill_map(seconds: float) -> None:
    """Writes to a BPF map of its own, which the kernel treats as running BPF code. The syscall's number is x86-64's."""
    size, syscall = 1 << 20, ctypes.CDLL(None).syscall
    array = syscall(321, 0, (ctypes.c_uint32 * 4)(2, 4, size, 1), 16)
    key, value = ctypes.c_uint32(), ctypes.create_string_buffer(size)
    update = (ctypes.c_uint64 * 4)(array, ctypes.addressof(key), ctypes.addressof(value), 0)
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        syscall(321, 2, update, 32)


def generated(seconds: float) -> None:
    """Makes and frees code objects, whose memory is used again. Each calls a function of its own."""
    end, number = time.thread_time() + seconds, 0
    while time.thread_time() < end:
        name, number = ("heavy", "light")[number % 2], number + 1
        space: dict[str, Callable[[float], None]] = {"heavy": heavy, "light": light}
        exec(f"def calls_{name}(seconds): {name}(seconds)", space)
        space.pop(f"calls_{name}")(0.02)


def waiting(seconds: float) -> None:
    """Says that it has started, and waits for a line before it works."""
    print(flush=True)
    sys.stdin.readline()  # waiting
    split(seconds)
    # The interpreter's clean-up would take a share of the samples that depends on the machine.
    os._exit(0)


globals()[sys.argv[1]](float(sys.argv[2]))  # main
