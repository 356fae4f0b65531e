"""The terminal UI's figures, on a pseudo-terminal of 160 by 48."""

from __future__ import annotations

import fcntl
import json
import os
import re
import select
import shutil
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime, timezone
from pathlib import Path
from typing import NamedTuple

from measure import Environment, cpu_seconds, percentile, wait_until
from web import make_live, start

WRITERS = 20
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
                sys.exit(f"no frame had {wanted!r}: {seen!r}")
            seen += os.read(self.master, 1 << 16)

    def drain(self) -> None:
        while select.select([self.master], [], [], 0)[0]:
            os.read(self.master, 1 << 16)


class Scene(NamedTuple):
    environment: Environment
    collector: int
    statuses: list[Path]
    transcripts: list[Path]


@contextmanager
def scene(driga: Path, sessions: int) -> Iterator[Scene]:
    """A collector, and so many live Claude sessions."""
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        home = Path(scratch)
        environment = {"HOME": scratch, "PATH": "/usr/bin:/bin", "TERM": "xterm-256color"}
        environment |= {"DRIGA_DATA_DIR": str(home / "data")}
        for directory in (".claude/projects/any", ".claude/sessions"):
            (home / directory).mkdir(parents=True)
        claude = [shutil.copy("/bin/sleep", home / "claude"), "9999"]
        statuses = [make_live(home, number, start(stack, claude, environment).pid) for number in range(sessions)]
        transcripts = []
        for status in (json.loads(path.read_text()) for path in statuses):
            # abtop looks for a transcript under the name that Claude gives its directory.
            directory = home / ".claude/projects" / re.sub(r"[^a-zA-Z0-9]", "-", status["cwd"])
            directory.mkdir(exist_ok=True)
            name = f"{status['sessionId']}.jsonl"
            transcripts.append((home / ".claude/projects/any" / name).rename(directory / name))
        collector = start(stack, [driga, "collect"], environment)
        wait_until((home / "data/driga.sock").exists)
        listed = [driga, "agents", "--json"]
        wait_until(lambda: subprocess.check_output(listed, env=environment).count(b"Session number") == sessions)
        yield Scene(environment, collector.pid, statuses, transcripts)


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


def write_for(seconds: int, transcripts: list[Path], screens: list[Screen]) -> None:
    """Each session appends one reply a second, at a moment of its own."""
    firsts = [json.loads(path.read_text().splitlines()[0]) for path in transcripts]
    began = time.monotonic()
    for turn in range(seconds * len(transcripts)):
        time.sleep(max(0, began + turn / len(transcripts) - time.monotonic()))
        reply = {"id": f"msg_{uuid.uuid4().hex}", "model": "claude-opus-5-6", "stop_reason": None}
        reply |= {"content": [{"type": "text", "text": "words " * 100}]}
        reply |= {"usage": {"input_tokens": 900, "output_tokens": 80}}
        first, now = firsts[turn % len(firsts)], datetime.now(timezone.utc).isoformat()
        record = {"type": "assistant", "message": reply, "timestamp": now}
        with transcripts[turn % len(transcripts)].open("a") as file:
            file.write(json.dumps(record | {key: first[key] for key in ("sessionId", "cwd")}) + "\n")
        for screen in screens:
            screen.drain()


def cpu_shares(driga: Path, abtop: Path, live: Scene, seconds: int) -> list[float]:
    """Percent of a core for the collector, the UI and abtop, which all watch the same writers at once."""
    for path in live.statuses:
        path.write_text(json.dumps(json.loads(path.read_text()) | {"status": "busy"}))
    peers = json.loads(subprocess.check_output([abtop, "--json"], env=live.environment))["sessions"]
    if len(peers) != WRITERS:
        sys.exit(f"abtop sees {len(peers)} of {WRITERS} sessions")
    with ExitStack() as stack:
        screens = [Screen(stack, command, live.environment) for command in ([driga, "top"], [abtop])]
        pids = [live.collector, *(screen.process.pid for screen in screens)]
        write_for(3, live.transcripts, screens)
        before = [cpu_with_children(pid) for pid in pids]
        write_for(seconds, live.transcripts, screens)
        if any(screen.process.poll() is not None for screen in screens):
            sys.exit("a terminal UI has exited")
        return [(cpu_with_children(pid) - was) / seconds * 100 for pid, was in zip(pids, before, strict=True)]


def terminal_rows(driga: Path, abtop: Path, row: Callable[..., None], seconds: int = 60) -> None:
    """`driga` and `abtop` are the programs."""
    with scene(driga, WRITERS) as live:
        firsts = [first_frame(driga, live.environment) for _ in range(21)]
        row("`driga top`: the first frame with sessions in it, collector", f"{statistics.median(firsts):.1f} ms")
        collector, ui, peer = cpu_shares(driga, abtop, live, seconds)
        ours = f"{collector + ui:.2f}% of a core, of which the UI {ui:.2f}%"
        work = f"Collector and `driga top`, {WRITERS} sessions writing once a second"
        row(work, ours, f"abtop {peer:.2f}%", f"{peer / (collector + ui):.1f}×")
    with scene(driga, CROWD) as live:
        times = keys_to_frames(driga, live.environment)
        figure = f"{percentile(times, 50):.1f} ms; {percentile(times, 99):.1f} ms at the 99th percentile"
        row(f"`driga top`: from a key to its frame, {CROWD:,} sessions", figure)
