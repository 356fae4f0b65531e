"""One viewer follows many peers: its memory, and how soon a remote change shows."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from machine import Machine, collecting
from measure import cpu_seconds, memory_mib, percentiles, row, stamped_lines, wait_until

PEERS = 50
SESSIONS_EACH = 20
CHANGES = 100


def start_peer(driga: Path, running: ExitStack) -> tuple[Machine, str]:
    """With its invite. It has a process table of its own, as another machine would."""
    peer = Machine(driga, running)
    script = f"""
        for _ in $(seq {SESSIONS_EACH}); do "$HOME/claude" 9999 & cat /proc/$!/stat; done
        "$0" collect &
        until [ -e "$DRIGA_DATA_DIR/driga.sock" ]; do sleep 0.01; done
        "$0" fleet enroll --listen 127.0.0.1:0
        wait"""
    lines = peer.start("unshare", "--pid", "--mount-proc", "--kill-child", "sh", "-c", script, driga).stdout
    peer.add_sessions([lines.readline().decode() for _ in range(SESSIONS_EACH)])
    return peer, lines.readline().decode().strip()


def latencies(viewer: Machine, peers: tuple[Machine, ...], changes: int) -> Iterator[float]:
    """From writing a status file on a peer to `driga watch` having printed the whole view with that change."""
    lines = stamped_lines(viewer.start(viewer.driga, "watch"))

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


def fleet_rows(driga: Path, idle_seconds: int) -> None:
    with ExitStack() as running:
        viewer = running.enter_context(collecting(driga, 0))
        peers, invites = zip(*(start_peer(driga, running) for _ in range(PEERS)), strict=True)
        pid, total = viewer.collector, PEERS * SESSIONS_EACH
        for number, invite in enumerate(invites):
            viewer.data(f"fleet add {invite} --name vm-{number}")
        wait_until(lambda: sum(it["remote"] for it in viewer.data("agents")["sessions"]) == total)

        before = cpu_seconds(pid)
        time.sleep(idle_seconds)
        share, resting = (cpu_seconds(pid) - before) / idle_seconds * 100, memory_mib(pid, "VmRSS")
        times = list(latencies(viewer, peers, CHANGES))
        for view in ("summary", "inbox", "usage", "projects", "machines"):
            viewer.data(view)
        if (requests := viewer.data("usage")["total"]["requests"]) != total:
            sys.exit(f"the viewer counts {requests} of {total} requests")
        work = f"A viewer of {PEERS} peers with {SESSIONS_EACH} sessions each, at rest"
        row(work, f"{resting:.0f} MiB resident; {share:.3f}% of a core")
        row("Its peak memory, with a watch open and after five other views", f"{memory_mib(pid, 'VmHWM'):.0f} MiB")
        row("From a change on a peer to `driga watch` printing it", percentiles(times))
