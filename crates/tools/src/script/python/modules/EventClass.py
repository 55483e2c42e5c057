"""Samples as objects, with the fields of Intel's PEBS records where the payload has their size."""

from __future__ import annotations

import struct

EVTYPE_GENERIC, EVTYPE_PEBS, EVTYPE_PEBS_LL, EVTYPE_IBS = range(4)

# The basic record has 18 words, and four more follow it if it is of a load's latency.
_BASIC_SIZE = 18 * 8
_LATENCY_SIZE = 22 * 8


class PerfEvent:
    event_num = 0

    def __init__(
        self, name: str, comm: str, dso: str, symbol: str, raw_buf: bytes, ev_type: int = EVTYPE_GENERIC
    ) -> None:
        self.name, self.comm, self.dso, self.symbol = name, comm, dso, symbol
        self.raw_buf, self.ev_type = raw_buf, ev_type
        PerfEvent.event_num += 1

    def show(self) -> None:
        print(f"PMU event: name={self.name:>12}, symbol={self.symbol:>24}, comm={self.comm:>8}, dso={self.dso:>12}")


class PebsEvent(PerfEvent):
    pebs_num = 0

    def __init__(self, name: str, comm: str, dso: str, symbol: str, raw_buf: bytes, ev_type: int = EVTYPE_PEBS) -> None:
        super().__init__(name, comm, dso, symbol, raw_buf, ev_type)
        self.flags, self.ip, self.ax, self.bx, self.cx = struct.unpack_from("5Q", raw_buf)
        self.dx, self.si, self.di, self.bp, self.sp = struct.unpack_from("5Q", raw_buf, 5 * 8)
        PebsEvent.pebs_num += 1


class PebsNHM(PebsEvent):
    pebs_nhm_num = 0

    def __init__(
        self, name: str, comm: str, dso: str, symbol: str, raw_buf: bytes, ev_type: int = EVTYPE_PEBS_LL
    ) -> None:
        super().__init__(name, comm, dso, symbol, raw_buf, ev_type)
        self.status, self.dla, self.dse, self.lat = struct.unpack_from("4Q", raw_buf, _BASIC_SIZE)
        PebsNHM.pebs_nhm_num += 1


def create_event(name: str, comm: str, dso: str, symbol: str, raw_buf: bytes) -> PerfEvent:
    classes: dict[int, type[PerfEvent]] = {_BASIC_SIZE: PebsEvent, _LATENCY_SIZE: PebsNHM}
    return classes.get(len(raw_buf), PerfEvent)(name, comm, dso, symbol, raw_buf)
