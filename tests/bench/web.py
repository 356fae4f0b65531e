"""The browser client's figures, in real Chromium with 200 live sessions."""

from __future__ import annotations

import json
import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

from machine import collecting
from measure import percentiles, row

WEB = Path(__file__).resolve().parents[2] / "clients/web"
SESSIONS = 200


def web_rows(driga: Path) -> None:
    chromium = shutil.which("chromium") or sys.exit("the browser's figures need Chromium on the PATH")
    with collecting(driga, SESSIONS) as machine:
        statuses = [str(machine.status_file(index)) for index in range(SESSIONS)]
        given = json.dumps({"driga": str(driga), "chromium": chromium, "statuses": statuses}).encode()
        environment = machine.environment | {"PATH": os.environ["PATH"], "NODE_PATH": str(WEB / "node_modules")}
        command = ["node", Path(__file__).with_suffix(".mjs")]
        figures = json.loads(subprocess.check_output(command, input=given, env=environment))

    row("Browser: the page, scripts and styles of a first load", f"{figures['bytes'] / 1000:.0f} kB gzipped")
    for work, times in (("from a new link, with nothing cached", "first"), ("in a new tab", "again")):
        row(f"Flow drawn with {SESSIONS} live sessions, {work}", f"{statistics.median(figures[times]):.0f} ms")
    row("From a change on disk to the page showing it", percentiles(figures["changes"], 95))
