"""One viewer follows many peers: its memory, and how soon a remote change shows."""

from __future__ import annotations

import json
import queue
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

from measure import cpu_seconds, memory_mib, percentile, wait_until

PEERS = 50
SESSIONS_EACH = 20
CHANGES = 100


class Machine:
    """A collector in a home of its own."""

    def __init__(self, driga: Path, home: Path, running: ExitStack) -> None:
        self.driga, self.home, self.running = driga, home, running
        self.environment = {"HOME": str(home), "PATH": "/usr/bin:/bin", "DRIGA_DATA_DIR": str(home / "data")}
        self.statuses: list[dict[str, Any]] = []
        for directory in ("project", ".claude/sessions", ".claude/projects/project"):
            (home / directory).mkdir(parents=True)

    def start(self, *command: str | Path) -> subprocess.Popen[bytes]:
        process = subprocess.Popen(command, env=self.environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        self.running.enter_context(process)
        self.running.callback(process.kill)
        return process

    def collect(self) -> int:
        collector = self.start(self.driga, "collect")
        wait_until((self.home / "data/driga.sock").exists)
        return collector.pid

    def data(self, arguments: str) -> dict[str, Any]:
        command = [self.driga, *arguments.split(), "--json"]
        return json.loads(subprocess.check_output(command, env=self.environment))["data"]

    def add_session(self, program: Path, number: int) -> None:
        """A copy of `sleep` stands for Claude, with a finished turn."""
        pid, session = self.start(program, "9999").pid, f"{number:08x}-0000-4000-8000-000000000000"
        common = {"sessionId": session, "cwd": str(self.home / "project")}
        record = common | {"timestamp": datetime.now(UTC).isoformat(), "gitBranch": "main", "parentUuid": None}
        reply = {"id": f"msg_{number}", "model": "claude-opus-5-6", "stop_reason": "end_turn"}
        reply |= {"content": [{"type": "text", "text": "Done"}], "usage": {"input_tokens": 900, "output_tokens": 90}}
        rows = [
            common | {"type": "ai-title", "aiTitle": f"Make the importer faster, attempt {number}"},
            record | {"type": "user", "message": {"role": "user", "content": "Go"}},
            record | {"type": "assistant", "message": reply},
        ]
        transcript = self.home / f".claude/projects/project/{session}.jsonl"
        transcript.write_text("".join(json.dumps(row) + "\n" for row in rows))
        start = Path(f"/proc/{pid}/stat").read_text().split()[21]
        self.statuses.append(common | {"pid": pid, "procStart": start, "startedAt": 0})
        self.report(-1, {"status": "idle"})

    def report(self, index: int, state: dict[str, str]) -> None:
        status = self.statuses[index] | state | {"statusUpdatedAt": int(time.time() * 1000)}
        (self.home / f".claude/sessions/{status['pid']}.json").write_text(json.dumps(status))


def stamp_lines(output: IO[bytes], lines: queue.Queue[tuple[float, bytes]]) -> None:
    for line in output:
        lines.put((time.perf_counter(), line))


def latencies(viewer: Machine, peers: list[Machine], changes: int) -> Iterator[float]:
    """From writing a status file on a peer to `driga watch` having printed the whole view with that change."""
    lines: queue.Queue[tuple[float, bytes]] = queue.Queue()
    watch = viewer.start(viewer.driga, "watch")
    threading.Thread(target=stamp_lines, args=(watch.stdout, lines), daemon=True).start()

    def shown(waiting: int) -> float:
        while True:
            at, line = lines.get(timeout=60)
            snapshot = json.loads(line)
            if snapshot["mode"] != "collector":
                sys.exit("the viewer was too slow for `driga watch`, which left it; is this machine overloaded?")
            if snapshot["data"]["counts"]["waiting"] == waiting:
                return at

    shown(0)
    for change in range(changes):
        # So that each is timed alone.
        time.sleep(0.2)
        start = time.perf_counter()
        state = {"status": "waiting", "waitingFor": "permission prompt"}
        peers[change % len(peers)].report(change // len(peers), state)
        yield (shown(change + 1) - start) * 1000


def fleet_rows(directory: Path, idle_seconds: int, count: int = PEERS) -> list[tuple[str, str]]:
    """`directory` holds the binaries. Each row is a piece of work and its figure."""
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as running:
        program = Path(shutil.copy("/bin/sleep", Path(scratch) / "claude"))
        names = ["viewer", *(f"vm-{number}" for number in range(count))]
        viewer, *peers = (Machine(directory / "driga", Path(scratch) / name, running) for name in names)
        pid, total = viewer.collect(), count * SESSIONS_EACH
        for number, peer in enumerate(peers):
            for index in range(SESSIONS_EACH):
                peer.add_session(program, number * SESSIONS_EACH + index)
            peer.collect()
            invite = peer.data("fleet enroll --listen 127.0.0.1:0")["invite"]
            viewer.data(f"fleet add {invite} --name {peer.home.name}")
        wait_until(lambda: sum(it["remote"] for it in viewer.data("agents")["sessions"]) == total)

        before = cpu_seconds(pid)
        time.sleep(idle_seconds)
        share, resting = (cpu_seconds(pid) - before) / idle_seconds * 100, memory_mib(pid, "VmRSS")
        times = list(latencies(viewer, peers, min(CHANGES, total)))
        for view in ("summary", "inbox", "usage", "projects", "machines"):
            viewer.data(view)
        if (requests := viewer.data("usage")["total"]["requests"]) != total:
            sys.exit(f"the viewer counts {requests} of {total} requests")
        return [
            (
                f"A viewer of {count} peers with {SESSIONS_EACH} sessions each, at rest",
                f"{resting:.0f} MiB resident; {share:.3f}% of a core",
            ),
            ("Its peak memory, with a watch open and after five other views", f"{memory_mib(pid, 'VmHWM'):.0f} MiB"),
            (
                "From a change on a peer to `driga watch` printing it",
                f"{percentile(times, 50):.1f} ms; {percentile(times, 99):.1f} ms at the 99th percentile",
            ),
        ]
