#!/usr/bin/env python3
"""Times Driga beside its peers, and checks its totals. Start it with tests/bench/run."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from chat import chat_rows
from checkouts import REPOSITORIES, WORKTREES_EACH, make_checkouts
from conflicts import conflict_rows
from conversation import conversation_rows
from diffs import diff_rows
from fleet import fleet_rows
from formats import format_rows
from history import LIVE_SESSIONS, SESSIONS, Bench
from interfaces import interface_rows, views
from measure import cpu_seconds, heading, medians, memory_mib, once, peak_mib, row
from pressure import busy_rows, change_rows, hung_mount_rows, live_session, timing_prompts
from projects import project_rows
from reports import first_call_rows, tokscale_row
from screens import CHOSEN_EXCERPT, Opening, screen_rows
from search import search_rows
from send import send_rows
from status_line import status_line_rows
from terminal import terminal_rows
from web import web_rows
from writers import writer_rows

OTHER_PROCESSES = 500
CROWD = 2000
PARTS = [*SESSIONS, "crowded", "writers", "pressure", "terminal", "web", "chat", "fleet", "log", "status-line", "send"]
PARTS += ["reports", "formats", "diff", "projects", "conflicts", "search", "search-10G"]
STORES = ("data", "agentsview")
COLUMNS = ("Driga", "Peer", "Ratio")


def without_collector(bench: Bench, size: str) -> None:
    usage, ccusage = "usage --since all", "ccusage daily --json --offline"
    bench.check_totals("snapshot")
    bench.compare("no collector", usage, ccusage, 3 if size == "10G" else 9)
    tokscale_row(bench, 3 if size == "10G" else 9)
    ours, theirs = (peak_mib(command, bench.environment) for command in (bench.driga(usage), bench.peer(ccusage)))
    row("Its peak memory, both processes", f"{ours:.0f} MiB", f"ccusage {theirs:.0f} MiB", f"{theirs / ours:.1f}×")
    with bench.live("bytes"):
        bench.compare("no collector, the largest sessions live", "agents --json", "abtop --json", 9)
    with bench.live("last_ms"):
        bench.compare("no collector", "agents --json", "abtop --json", 31)
        for command in ("summary", "agents --all"):
            bench.time("no collector", command)


def start_up(bench: Bench, work: str, peer_ms: float | None = None) -> None:
    start = time.perf_counter()
    with bench.collector() as collector:
        if sum(bool(it["pid"]) for it in bench.answer("agents")["data"]["sessions"]) != LIVE_SESSIONS:
            sys.exit("the collector's first answer lacks live sessions")
        visible = (time.perf_counter() - start) * 1000
        bench.check_totals("collector")
        elapsed = (time.perf_counter() - start) * 1000
        beside = (f"agentsview {peer_ms:.0f} ms", f"{peer_ms / elapsed:.0f}×") if peer_ms else ()
        row(work, f"{elapsed:.0f} ms; live sessions after {visible:.0f} ms", *beside)
        # The last slice is committed just after the answer that waited for it.
        bench.answer("status")
        if not work.startswith("Restart"):
            row("The collector's memory after it", resident(collector.pid))


def resident(pid: int) -> str:
    return f"{memory_mib(pid, 'VmRSS'):.1f} MiB resident, of which {memory_mib(pid, 'RssAnon'):.1f} not mapped files"


def with_collector(bench: Bench, size: str) -> None:
    # Its import takes about a minute a gigabyte.
    peer_ms = once(bench.peer("agentsview sync"), bench.environment) if size != "10G" else None
    with bench.live("last_ms"):
        start_up(bench, "First import", peer_ms)
        ours, theirs = (sum(it.stat().st_size for it in bench.scratch.glob(f"{name}/*.db")) / 2**20 for name in STORES)
        beside = (f"agentsview {theirs:.0f} MiB", f"{theirs / ours:.0f}×") if theirs else ()
        row("The database", f"{ours:.1f} MiB", *beside)
        start_up(bench, "Restart with nothing changed")
        with bench.collector() as collector:
            bench.compare("collector", "agents --json", "abtop --json", 31)
            bench.compare("collector", "usage --since all", "ccusage daily --json --offline", 3)
            at_rest(bench, collector, "Collector at rest")
            if size == "1G":
                hook_rows(bench)
            driga, session = bench.options.driga / "driga", live_session(bench)
            bench.time("collector", "setup --dry-run")
            interface_rows(driga, bench.environment, bench.scratch, views(session))
            log = Opening("A conversation", b"l", b"You", f"/?log={session}", ".log-entry")
            search = Opening("Search results", b"Htimeout", CHOSEN_EXCERPT, "/history#q=timeout", ".result")
            screen_rows(driga, bench.environment, [log, search])
        if size == "10G":
            busy_rows(bench)


def crowded_machine(bench: Bench) -> None:
    root, config = bench.scratch / "code", bench.scratch / "config.toml"
    make_checkouts(root, bench.environment)
    config.write_text(f'project_roots = ["{root}"]\n')
    bench.environment["DRIGA_CONFIG"] = str(config)
    views = ["projects list", "projects show repository-0", "overlaps", "cleanup list --why"]
    views += ["machines list", "machines show", "orphans list", "agents"]
    with sleepers(CROWD - OTHER_PROCESSES), bench.live("last_ms"):
        for command in views:
            bench.time("crowded, no collector", command)
        with bench.collector() as collector:
            listed = [it for it in bench.answer("projects list")["data"]["projects"] if str(root) in it["path"]]
            if len(listed) != REPOSITORIES:
                sys.exit(f"Driga lists {len(listed)} of {REPOSITORIES} repositories")
            for command in views:
                bench.time("crowded, collector", command)
            sizes = f"{REPOSITORIES} repositories, {REPOSITORIES * WORKTREES_EACH} worktrees, {CROWD} other processes"
            row(f"Collector after those: {sizes}", resident(collector.pid))
            at_rest(bench, collector, "The same at rest")


@contextmanager
def sleepers(count: int) -> Iterator[None]:
    processes = [subprocess.Popen(["sleep", "9999"], env={}) for _ in range(count)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def at_rest(bench: Bench, collector: subprocess.Popen[bytes], work: str) -> None:
    before, seconds = cpu_seconds(collector.pid), bench.options.idle
    time.sleep(seconds)
    row(work, f"{(cpu_seconds(collector.pid) - before) / seconds * 100:.3f}% of a core")


def hook_rows(bench: Bench) -> None:
    session = live_session(bench)
    payload = bench.scratch / "payload.json"
    payload.write_text(json.dumps({"session_id": session, "cwd": str(bench.home), "prompt": "words " * 500}))
    # As installed, with the shell that an agent starts for any hook.
    installed = f"'{bench.driga('')[0]}' hook claude Stop \"$PPID\" >/dev/null 2>&1 || true"
    commands = [["/bin/true"], bench.driga("hook claude Stop 1"), ["/bin/sh", "-c", installed]]
    floor, bare, in_shell = medians(commands, bench.environment, 500, str(payload))
    row("A lifecycle hook", f"{bare:.2f} ms", f"/bin/true {floor:.2f} ms", f"+{bare - floor:.2f} ms")
    row("The same as installed, with its shell", f"{in_shell:.2f} ms", "", f"+{in_shell - floor:.2f} ms")

    with timing_prompts(bench.options.driga, bench.environment, session, "at rest"):
        time.sleep(3)


def run(part: str, options: argparse.Namespace, scratch: Path) -> None:
    driga = options.driga / "driga"
    heading(f"{part} in {SESSIONS[part]:,} sessions" if part in SESSIONS else part.capitalize(), *COLUMNS)
    match part:
        case "reports":
            bench = Bench(options, options.reports_on, scratch)
            tokscale_row(bench, 3)
            first_call_rows(bench)
        case "formats":
            format_rows(options, scratch)
        case "crowded":
            crowded_machine(Bench(options, "1G", scratch))
        case "writers":
            writer_rows(driga, options.idle)
        case "status-line":
            status_line_rows(driga, scratch)
        case "pressure":
            hung_mount_rows(driga)
            change_rows(driga)
        case "terminal":
            terminal_rows(driga, options.peers / "abtop", options.idle)
        case "web":
            web_rows(driga)
        case "chat":
            chat_rows(options.driga, options.tools)
        case "send":
            send_rows(options.driga, options.tools)
        case "fleet":
            fleet_rows(driga, options.idle)
        case "projects":
            project_rows(driga, scratch)
        case "diff":
            diff_rows(driga, scratch)
        case "search":
            search_rows(Bench(options, "1G", scratch), 11)
        case "search-10G":
            search_rows(Bench(options, "10G", scratch), 3)
        case "conflicts":
            conflict_rows(driga)
        case "log":
            conversation_rows(driga, scratch)
        case size:
            bench = Bench(options, size, scratch)
            without_collector(bench, size)
            with_collector(bench, size)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--driga", "--peers", "--tools", "--cache"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="the parts to run (all)")
    parser.add_argument("--reports-on", choices=SESSIONS, default="10G", help="the history for the part `reports`")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--idle", type=int, default=60, help="seconds to watch CPU use for")
    options = parser.parse_args()
    if "DRIGA_ISOLATED" not in os.environ:
        sys.exit("the benchmark needs a process table of its own, which takes Linux namespaces")

    with sleepers(OTHER_PROCESSES):
        for part in options.only:
            with tempfile.TemporaryDirectory() as scratch:
                run(part, options, Path(scratch))


if __name__ == "__main__":
    main()
