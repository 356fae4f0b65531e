"""The browser client's figures, in real Chromium with 200 live sessions."""

from __future__ import annotations

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack
from datetime import datetime, timezone
from pathlib import Path

from measure import Environment, percentile, wait_until

WEB = Path(__file__).resolve().parents[2] / "clients/web"
SESSIONS = 200
PROJECTS = 10


def start(stack: ExitStack, command: list[str | Path], environment: Environment) -> subprocess.Popen[bytes]:
    process = stack.enter_context(subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL))
    stack.callback(process.terminate)
    return process


def make_live(home: Path, number: int, pid: int) -> Path:
    """Writes an idle Claude session for the process, and returns its status file."""
    session, cwd = str(uuid.UUID(int=number)), home / f"project-{number % PROJECTS}"
    cwd.mkdir(exist_ok=True)
    common = {"sessionId": session, "cwd": str(cwd)}
    reply = {"id": f"msg_{number}", "model": "claude-opus-5-6", "stop_reason": "end_turn"}
    reply |= {"content": [{"type": "text", "text": "Done."}], "usage": {"input_tokens": 900, "output_tokens": 80}}
    rows = [
        {"type": "ai-title", "aiTitle": f"Session number {number}"},
        {"type": "assistant", "message": reply, "timestamp": datetime.now(timezone.utc).isoformat()},
    ]
    (home / f".claude/projects/any/{session}.jsonl").write_text("".join(json.dumps(it | common) + "\n" for it in rows))
    status = {"pid": pid, "procStart": Path(f"/proc/{pid}/stat").read_text().split()[21], "startedAt": 0}
    status |= {"status": "idle", "statusUpdatedAt": int(time.time() * 1000)}
    path = home / f".claude/sessions/{pid}.json"
    path.write_text(json.dumps(status | common))
    return path


def web_rows(driga: Path, row: Callable[[str, str], None]) -> None:
    """`driga` is the program. Needs `npm ci` in clients/web, and Chromium on the PATH."""
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        home = Path(scratch)
        environment = {"HOME": scratch, "PATH": "/usr/bin:/bin", "DRIGA_DATA_DIR": str(home / "data")}
        for directory in (".claude/projects/any", ".claude/sessions"):
            (home / directory).mkdir(parents=True)
        claude = [shutil.copy("/bin/sleep", home / "claude"), "9999"]
        statuses = [make_live(home, number, start(stack, claude, environment).pid) for number in range(SESSIONS)]
        start(stack, [driga, "collect"], environment)
        wait_until((home / "data/driga.sock").exists)

        chromium = shutil.which("chromium") or sys.exit("the browser's figures need Chromium on the PATH")
        given = {"driga": str(driga), "chromium": chromium, "statuses": list(map(str, statuses))}
        command = ["node", Path(__file__).with_suffix(".mjs")]
        environment |= {"PATH": os.environ["PATH"], "NODE_PATH": str(WEB / "node_modules")}
        figures = json.loads(subprocess.check_output(command, input=json.dumps(given).encode(), env=environment))

    row("Browser: the page, scripts and styles of a first load", f"{figures['bytes'] / 1000:.0f} kB gzipped")
    for work, times in (("from a new link, with nothing cached", "first"), ("in a new tab", "again")):
        row(f"Flow drawn with {SESSIONS} live sessions, {work}", f"{statistics.median(figures[times]):.0f} ms")
    median, slow = (percentile(figures["changes"], rank) for rank in (50, 95))
    row("From a change on disk to the page showing it", f"{median:.0f} ms; {slow:.0f} ms at the 95th percentile")


if __name__ == "__main__":
    web_rows(Path(sys.argv[1]).resolve(), print)
