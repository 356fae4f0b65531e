"""Times `driga diff` beside `git diff`, and checks that they count the same lines."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

from interfaces import Call, interface_rows
from measure import medians, row, wait_until
from screens import Opening, screen_rows

LINES_PER_FILE = 300
# A name, the files in the repository, and how many of them change. Half of those are committed.
CASES = [("small", 200, 6), ("large", 5000, 1000), ("a small change to a large checkout", 5000, 6)]


def source(number: int, is_changed: bool) -> str:
    def line(index: int) -> str:
        factor = "limit" if is_changed and index % 100 == 50 else index
        return f'    let value_{index} = measure("case {number}", {factor}); // step {index}\n'

    return f"fn case_{number}() {{\n{''.join(map(line, range(LINES_PER_FILE)))}}}\n"


def diff_rows(driga: Path, scratch: Path, cases: list[tuple[str, int, int]] = CASES) -> None:
    for index, (name, files, changed) in enumerate(cases):
        case_rows(driga, scratch / str(index), name, files, changed)


def case_rows(driga: Path, home: Path, name: str, files: int, changed: int) -> None:
    checkout, session = home / "project", "00000001-0000-4000-8000-000000000000"
    environment = {"HOME": str(home), "PATH": os.environ["PATH"], "DRIGA_DATA_DIR": str(home / "data")}
    git = [shutil.which("git") or "git", "-C", str(checkout), "-c", "user.name=Dev", "-c", "user.email=dev@example.com"]

    def run(*command: str) -> str:
        return subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stdout

    def write(numbers: range, is_changed: bool) -> None:
        for number in numbers:
            path = checkout / f"src/{number % 100}/case_{number}.rs"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(source(number, is_changed))

    write(range(files), False)
    for arguments in ("init -qb main", "config gc.auto 0", "add .", "commit -qm First", "repack -adq"):
        run(*git, *arguments.split())
    base = run(*git, "rev-parse", "HEAD").strip()

    # Both programs read again any file that is as new as the index.
    time.sleep(1)
    stand_in = home / "claude"
    stand_in.symlink_to(Path(__file__).parents[1] / "lab/stand-in")
    with subprocess.Popen([stand_in], env=environment, cwd=checkout, stdin=subprocess.PIPE) as agent:
        common = {"sessionId": session, "cwd": str(checkout)}
        prompt = {"type": "user", "message": {"content": "go"}, "timestamp": datetime.now(UTC).isoformat()}
        ticks = Path(f"/proc/{agent.pid}/stat").read_text().rsplit(") ", 1)[1].split()[19]
        status = {"pid": agent.pid, "procStart": ticks, "entrypoint": "cli", "status": "idle", "startedAt": 0}
        for path, record in ((f"projects/-project/{session}.jsonl", prompt), (f"sessions/{agent.pid}.json", status)):
            (home / ".claude" / path).parent.mkdir(parents=True)
            (home / ".claude" / path).write_text(json.dumps(common | record) + "\n")
        write(range(changed // 2), True)
        time.sleep(1)
        run(*git, "commit", "-qam", "Second")
        write(range(changed // 2, changed), True)

        ours, theirs = [str(driga), "diff", session], [*git, "diff", base]
        found = json.loads(run(*ours, "--json"))["data"]["files"]
        counted = {f"{it['added']}\t{it['removed']}\t{it['path']}" for it in found}
        if counted != set(run(*theirs, "--numstat").splitlines()) or any(it["omitted_lines"] for it in found):
            sys.exit(f"Driga and Git disagree on the diff: {name}")

        def compare(work: str, extra: dict[str, str], *options: str) -> None:
            untracked = [*git, "ls-files", "--others", "--exclude-standard"]
            mine, plain, listing = medians([ours, [*theirs, *options], untracked], environment | extra, 21)
            beside = f"git diff {plain:.1f} ms; {plain + listing:.1f} ms with untracked files, which Driga includes"
            ratios = f"{mine / plain:.2f}× and {mine / (plain + listing):.2f}× the time"
            row(f"`driga diff`, {name} ({changed} of {files} files), {work}", f"{mine:.1f} ms", beside, ratios)

        compare("no collector", {})
        with subprocess.Popen([driga, "collect"], env=environment, stderr=subprocess.DEVNULL) as collector:
            try:
                wait_until(lambda: json.loads(run(str(driga), "status", "--json"))["mode"] == "collector")
                compare("collector", {})
                compare("collector, in colour", {"CLICOLOR_FORCE": "1"}, "--color")
                call = Call(f"diff {session}", "Diff", "GetDiff", {"query": {"session_id": session}})
                interface_rows(driga, environment, home, [call])
                screen_rows(driga, environment, [Opening("The diff", b"d", b"case_0", f"/?diff={session}", ".line")])
            finally:
                collector.terminate()
