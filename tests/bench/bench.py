#!/usr/bin/env python3
"""Times Driga beside its peers on a generated history, and checks its totals. Start it with tests/bench/run."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from checkouts import REPOSITORIES, WORKTREES_EACH, make_checkouts
from measure import cpu_seconds, medians, memory_mib, peak_mib, percentile, wait_until

Json = dict[str, Any]
MAKE_CORPUS = Path(__file__).parent.parent / "lab/make_corpus.py"
LIVE_SESSIONS = 20
OTHER_PROCESSES = 500
CROWD = 2000


class Bench:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.scratch = options, scratch
        self.home = options.cache / f"{options.sessions}-{options.bytes}-{options.seed}"
        made = self.home / "truth.json"
        # An old history would have no recent sessions.
        if not made.exists() or made.stat().st_mtime < time.time() - 6 * 3600:
            shutil.rmtree(self.home, ignore_errors=True)
            sizes = ["--sessions", str(options.sessions), "--bytes", options.bytes, "--seed", str(options.seed)]
            subprocess.run([sys.executable, MAKE_CORPUS, self.home, *sizes], check=True, stdout=subprocess.DEVNULL)
        self.truth = json.loads(made.read_text())
        # abtop would call a `claude` on the PATH to make titles.
        self.environment = {"HOME": str(self.home), "PATH": "/usr/bin:/bin", "DRIGA_DATA_DIR": str(scratch / "data")}

    def driga(self, arguments: str) -> list[str]:
        return [str(self.options.driga / "driga"), *arguments.split()]

    def peer(self, command: str) -> list[str]:
        program, *arguments = command.split()
        return [str(self.options.peers / program), *arguments]

    def answer(self, arguments: str) -> Json:
        return json.loads(subprocess.check_output(self.driga(f"{arguments} --json"), env=self.environment))

    def compare(self, work: str, ours: str, theirs: str, runs: int) -> None:
        own, other = medians([self.driga(ours), self.peer(theirs)], self.environment, runs)
        row(f"`driga {ours}`, {work}", f"{own:.1f} ms", f"{theirs.split()[0]} {other:.1f} ms", f"{other / own:.1f}×")

    def time(self, work: str, ours: str) -> None:
        row(f"`driga {ours}`, {work}", f"{medians([self.driga(ours)], self.environment, 9)[0]:.1f} ms")

    def check_totals(self, mode: str) -> None:
        answer = self.answer("usage --since all")
        expected = {kind: count for kind, count in self.truth["all"]["tokens"].items() if kind != "total"}
        if (answer["mode"], answer["data"]["total"]["tokens"]) != (mode, expected):
            sys.exit(f"wrong totals in mode {answer['mode']}: {answer['data']['total']}, not {expected}")

    @contextmanager
    def collector(self) -> Iterator[subprocess.Popen[bytes]]:
        process = subprocess.Popen(self.driga("collect"), env=self.environment, stderr=subprocess.DEVNULL)
        try:
            wait_until((self.scratch / "data/driga.sock").exists)
            yield process
        finally:
            process.terminate()
            process.wait()

    @contextmanager
    def live(self, rank: str) -> Iterator[list[Path]]:
        """Makes the Claude sessions that are highest by `rank` live, with copies of `sleep`. Gives the status files."""
        leads = [it for it in self.truth["transcripts"] if it["agent"] == "claude" and not it["parent"]]
        program = shutil.copy("/bin/sleep", self.scratch / "claude")
        directory, processes = self.home / ".claude/sessions", []
        try:
            for lead in sorted(leads, key=lambda it: it[rank])[-LIVE_SESSIONS:]:
                cwd = lead["cwd"] if Path(lead["cwd"]).exists() else self.home
                processes.append(process := subprocess.Popen([program, "9999"], env=self.environment, cwd=cwd))
                start = Path(f"/proc/{process.pid}/stat").read_text().split()[21]
                status = {"pid": process.pid, "procStart": start, "sessionId": lead["id"], "cwd": lead["cwd"]}
                status |= {"startedAt": lead["started_ms"], "status": "idle", "statusUpdatedAt": lead["last_ms"]}
                (directory / f"{process.pid}.json").write_text(json.dumps(status))
            peers = json.loads(subprocess.check_output(self.peer("abtop --json"), env=self.environment))["sessions"]
            ours = [it for it in self.answer("agents")["data"]["sessions"] if it["pid"]]
            if not len(ours) == len(peers) == len(processes):
                sys.exit(f"of {len(processes)} live sessions, Driga sees {len(ours)} and abtop {len(peers)}")
            yield sorted(directory.iterdir())
        finally:
            for process in processes:
                process.kill()
                process.wait()
            for path in directory.iterdir():
                path.unlink()


def row(work: str, ours: str, theirs: str = "", ratio: str = "") -> None:
    print(f"| {work} | {ours} | {theirs} | {ratio} |", flush=True)


def without_collector(bench: Bench) -> None:
    usage, ccusage = "usage --since all", "ccusage daily --json --offline"
    bench.check_totals("snapshot")
    bench.compare("no collector", usage, ccusage, 9)
    ours, theirs = (peak_mib(command, bench.environment) for command in (bench.driga(usage), bench.peer(ccusage)))
    row("Its peak memory, both processes", f"{ours:.0f} MiB", f"ccusage {theirs:.0f} MiB", f"{theirs / ours:.1f}×")
    with bench.live("bytes"):
        bench.compare("no collector, the largest sessions live", "agents --json", "abtop --json", 9)
    with bench.live("last_ms"):
        bench.compare("no collector", "agents --json", "abtop --json", 31)
        for command in ("summary", "agents --all"):
            bench.time("no collector", command)


def with_collector(bench: Bench) -> None:
    for work in ("First import", "Restart with nothing changed"):
        start = time.perf_counter()
        with bench.collector() as collector:
            bench.check_totals("collector")
            elapsed, resident = (time.perf_counter() - start) * 1000, memory_mib(collector.pid, "VmRSS")
        size = (bench.scratch / "data/driga.db").stat().st_size / 2**20
        row(work, f"{elapsed:.0f} ms; {resident:.0f} MiB resident, {size:.0f} MiB on disk")

    with bench.collector() as collector, bench.live("last_ms"):
        bench.compare("collector", "agents --json", "abtop --json", 31)
        bench.compare("collector", "usage --since all", "ccusage daily --json --offline", 5)
        for command in ("summary", "agents --all", "usage --by session"):
            bench.time("collector", command)
        for command in ("status", "inbox"):
            bench.time("collector", command)
        hook_rows(bench)
        at_rest(bench, collector, "Collector at rest")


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
            row(f"Collector after those: {sizes}", f"{memory_mib(collector.pid, 'VmRSS'):.0f} MiB resident")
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
    session = next(it for it in bench.answer("agents")["data"]["sessions"] if it["pid"])["native_id"]
    payload = bench.scratch / "payload.json"
    payload.write_text(json.dumps({"session_id": session, "cwd": str(bench.home), "prompt": "words " * 500}))
    # As installed, with the shell that an agent starts for any hook.
    installed = f"'{bench.driga('')[0]}' hook claude Stop \"$PPID\" >/dev/null 2>&1 || true"
    commands = [["/bin/true"], bench.driga("hook claude Stop 1"), ["/bin/sh", "-c", installed]]
    floor, bare, in_shell = medians(commands, bench.environment, 500, str(payload))
    row("A lifecycle hook", f"{bare:.2f} ms", f"/bin/true {floor:.2f} ms", f"+{bare - floor:.2f} ms")
    row("The same as installed, with its shell", f"{in_shell:.2f} ms", "", f"+{in_shell - floor:.2f} ms")

    timer = [bench.options.driga / "examples/prompt_latency", bench.driga("")[0], session]
    times = json.loads(subprocess.check_output(timer, env=bench.environment))
    works = ("From starting the hook to a watcher having the prompt", "From a decision to the hook printing it")
    for work, taken in zip(works, times, strict=True):
        row(work, f"{percentile(taken, 50):.1f} ms; {percentile(taken, 99):.1f} ms at the 99th percentile")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--driga", "--peers", "--cache"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--sessions", type=int, default=2000)
    parser.add_argument("--bytes", default="1G")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--idle", type=int, default=60, help="seconds to watch the collector at rest")
    options = parser.parse_args()
    if "DRIGA_ISOLATED" not in os.environ:
        sys.exit("the benchmark needs a process table of its own, which takes Linux namespaces")

    with tempfile.TemporaryDirectory() as scratch, sleepers(OTHER_PROCESSES):
        bench = Bench(options, Path(scratch))
        print("| Work | Driga | Peer | Ratio |\n| --- | --- | --- | --- |")
        without_collector(bench)
        with_collector(bench)
        crowded_machine(bench)


if __name__ == "__main__":
    main()
