"""Times whole commands and reads their memory."""

from __future__ import annotations

import ctypes
import os
import queue
import statistics
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path

Environment = dict[str, str]


def once(command: list[str], environment: Environment, stdin: str = os.devnull) -> float:
    """Milliseconds from spawn to exit."""
    redirects = [(os.POSIX_SPAWN_OPEN, 0, stdin, os.O_RDONLY, 0)]
    redirects += [(os.POSIX_SPAWN_OPEN, descriptor, os.devnull, os.O_WRONLY, 0) for descriptor in (1, 2)]
    start = time.perf_counter()
    _, status = os.waitpid(os.posix_spawn(command[0], command, environment, file_actions=redirects), 0)
    elapsed = time.perf_counter() - start
    if status != 0:
        raise RuntimeError(f"{command} failed with status {status}")
    return elapsed * 1000


def medians(commands: list[list[str]], environment: Environment, runs: int, stdin: str = os.devnull) -> list[float]:
    """Takes turns, so that a change in the machine's load falls on all alike. The first round only warms up."""
    rounds = [[once(command, environment, stdin) for command in commands] for _ in range(runs + 1)]
    return [statistics.median(times) for times in zip(*rounds[1:], strict=True)]


def memory_mib(pid: int, field: str) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return next((int(line.split()[1]) / 1024 for line in status.splitlines() if line.startswith(field)), 0.0)


def peak_mib(command: list[str], environment: Environment) -> float:
    """The sum of the peaks of a command and its children."""
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peaks: dict[int, float] = {}
    while process.poll() is None:
        try:
            children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
            for pid in [process.pid, *map(int, children)]:
                peaks[pid] = max(peaks.get(pid, 0.0), memory_mib(pid, "VmHWM"))
        except OSError:
            pass  # it has just exited
        time.sleep(0.001)
    return sum(peaks.values())


def cpu_seconds(pid: int) -> float:
    """By the process's CPU clock, which also counts threads that have ended."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, os.strerror(error))
    return time.clock_gettime(clock.value)


def percentile(times: list[float], rank: int) -> float:
    return statistics.quantiles(times, n=100)[rank - 1]


def percentiles(times: list[float], high: int = 99) -> str:
    return f"{percentile(times, 50):.1f} ms; {percentile(times, high):.1f} ms at the {high}th percentile"


def stamped_lines(process: subprocess.Popen[bytes]) -> queue.Queue[tuple[float, bytes]]:
    """What a process prints, each line with the time it came."""
    lines: queue.Queue[tuple[float, bytes]] = queue.Queue()

    def read() -> None:
        for line in process.stdout:
            lines.put((time.perf_counter(), line))

    threading.Thread(target=read, daemon=True).start()
    return lines


def heading(*columns: str) -> None:
    print()
    row(*columns)
    row(*("---" for _ in columns))


def row(*cells: str) -> None:
    print("|", " | ".join(cells + ("",) * (4 - len(cells))), "|", flush=True)


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("gave up waiting")
        time.sleep(0.001)
