"""The browser client's figures, in real Chromium with 200 live sessions."""

from __future__ import annotations

import json
import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

from machine import collecting
from measure import Environment, percentiles, row

WEB = Path(__file__).resolve().parents[2] / "clients/web"
SESSIONS = 200


def in_chromium(script: str, driga: Path, environment: Environment, **given: object) -> Any:
    """Runs a script that reads `given` from standard input, and returns the JSON that it prints."""
    chromium = shutil.which("chromium") or sys.exit("the browser's figures need Chromium on the PATH")
    request = json.dumps(given | {"driga": str(driga), "chromium": chromium}).encode()
    environment = environment | {"PATH": os.environ["PATH"], "NODE_PATH": str(WEB / "node_modules")}
    command = ["node", Path(__file__).with_name(script)]
    return json.loads(subprocess.check_output(command, input=request, env=environment))


def web_rows(driga: Path) -> None:
    with collecting(driga, SESSIONS) as machine:
        statuses = [str(machine.status_file(index)) for index in range(SESSIONS)]
        figures = in_chromium("web.mjs", driga, machine.environment, statuses=statuses)

    row("Browser: the page, scripts and styles of a first load", f"{figures['bytes'] / 1000:.0f} kB gzipped")
    for work, times in (("from a new link, with nothing cached", "first"), ("in a new tab", "again")):
        row(f"Flow drawn with {SESSIONS} live sessions, {work}", f"{statistics.median(figures[times]):.0f} ms")
    row("From a change on disk to the page showing it", percentiles(figures["changes"], 95))
