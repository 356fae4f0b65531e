"""How soon a write on disk reaches a watcher while twenty sessions write."""

from __future__ import annotations

import json
import queue
import time
from pathlib import Path

from machine import collecting
from measure import percentiles, row, stamped_lines

WRITERS = 20


def writer_rows(driga: Path, seconds: int) -> None:
    with collecting(driga, WRITERS, "busy") as machine:
        lines = stamped_lines(machine.start(driga, "watch"))
        lines.get(timeout=60)
        ids = [status["sessionId"] for status in machine.statuses]
        written: dict[str, list[float]] = {session: [] for session in ids}
        for index in machine.write_for(seconds):
            written[ids[index]].append(time.perf_counter())
        times, shown = [], dict.fromkeys(ids, 0)
        while len(times) < seconds * WRITERS:
            try:
                at, line = lines.get(timeout=10)
            except queue.Empty:
                raise SystemExit(f"the watch showed {len(times)} of {seconds * WRITERS} writes") from None
            for session in json.loads(line)["data"]["sessions"]:
                name, replies = session["native_id"], session["tokens"]["output"] - 1
                times += [(at - start) * 1000 for start in written[name][shown[name] : replies]]
                shown[name] = replies
    row(f"From a write on disk to `driga watch` printing it, {WRITERS} writers", percentiles(times))
