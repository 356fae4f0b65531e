"""The terminal UI's figures, on a pseudo-terminal of 160 by 48."""

from __future__ import annotations

import fcntl
import json
import os
import select
import statistics
import struct
import subprocess
import sys
import termios
import time
from contextlib import ExitStack
from pathlib import Path

from machine import Machine, collecting
from measure import Environment, cpu_seconds, percentiles, row
from writers import WRITERS

CROWD = 1000
FRAME_END = b"\x1b[?2026l"
# Only a frame with sessions in it has the first, and only one that moves the selection has the second.
TITLE, MARK = b"number", "▸".encode()


class Screen:
    """A program on a terminal of its own."""

    def __init__(self, stack: ExitStack, command: list[str | Path], environment: Environment) -> None:
        self.master, slave = os.openpty()
        stack.callback(os.close, self.master)
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 48, 160, 0, 0))
        streams = {"stdin": slave, "stdout": slave, "stderr": slave}
        self.process = subprocess.Popen(command, env=environment, start_new_session=True, **streams)
        stack.enter_context(self.process)
        stack.callback(self.process.kill)
        os.close(slave)

    def until_frame_with(self, wanted: bytes) -> None:
        seen = b""
        while FRAME_END not in seen.partition(wanted)[2]:
            if not select.select([self.master], [], [], 60)[0]:
                sys.exit(f"no frame had {wanted!r}: {seen[-2000:]!r}")
            seen += os.read(self.master, 1 << 16)

    def drain(self) -> None:
        while select.select([self.master], [], [], 0)[0]:
            os.read(self.master, 1 << 16)


def first_frame(driga: Path, environment: Environment) -> float:
    with ExitStack() as stack:
        began = time.perf_counter()
        Screen(stack, [driga, "top"], environment).until_frame_with(TITLE)
        return (time.perf_counter() - began) * 1000


def keys_to_frames(driga: Path, environment: Environment) -> list[float]:
    times = []
    with ExitStack() as stack:
        screen = Screen(stack, [driga, "top"], environment)
        screen.until_frame_with(TITLE)
        for key in b"jkGg" * 50:
            time.sleep(0.1)
            screen.drain()
            began = time.perf_counter()
            os.write(screen.master, bytes([key]))
            screen.until_frame_with(MARK)
            times.append((time.perf_counter() - began) * 1000)
    return times


def cpu_with_children(pid: int) -> float:
    waited_for = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[13:15]
    return cpu_seconds(pid) + sum(map(int, waited_for)) / os.sysconf("SC_CLK_TCK")


def cpu_shares(abtop: Path, machine: Machine, seconds: int) -> list[float]:
    """Percent of a core for the collector, the UI and abtop, which all watch the same writers at once."""
    peers = json.loads(subprocess.check_output([abtop, "--json"], env=machine.environment))["sessions"]
    if len(peers) != WRITERS:
        sys.exit(f"abtop sees {len(peers)} of {WRITERS} sessions")
    with ExitStack() as stack:
        screens = [Screen(stack, command, machine.environment) for command in ([machine.driga, "top"], [abtop])]
        pids = [machine.collector, *(screen.process.pid for screen in screens)]
        # The first round only warms up.
        for length in (3, seconds):
            before = [cpu_with_children(pid) for pid in pids]
            for _ in machine.write_for(length):
                for screen in screens:
                    screen.drain()
        if any(screen.process.poll() is not None for screen in screens):
            sys.exit("a terminal UI has exited")
        return [(cpu_with_children(pid) - was) / seconds * 100 for pid, was in zip(pids, before, strict=True)]


def terminal_rows(driga: Path, abtop: Path, seconds: int) -> None:
    """`driga` and `abtop` are the programs."""
    with collecting(driga, WRITERS, "busy") as live:
        firsts = [first_frame(driga, live.environment) for _ in range(21)]
        row("`driga top`: the first frame with sessions in it, collector", f"{statistics.median(firsts):.1f} ms")
        collector, ui, peer = cpu_shares(abtop, live, seconds)
        ours = f"{collector + ui:.2f}% of a core, of which the UI {ui:.2f}%"
        work = f"Collector and `driga top`, {WRITERS} sessions writing once a second"
        row(work, ours, f"abtop {peer:.2f}%", f"{peer / (collector + ui):.1f}×")
    with collecting(driga, CROWD) as live:
        times = keys_to_frames(driga, live.environment)
        row(f"`driga top`: from a key to its frame, {CROWD:,} sessions", percentiles(times))
