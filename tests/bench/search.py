"""How soon a search gives its first and its last result, beside ripgrep over the same files."""

from __future__ import annotations

import statistics
import subprocess
import sys
import time

from history import Bench
from measure import medians, memory_mib, peak_mib, row
from pressure import live_session, timing_prompts

# The generator puts this in a tenth of all tool output, and never in a message.
IN_TOOL_OUTPUT = "失敗"
COMMON = "timeout"
HISTORIES = (".claude/projects", ".codex/sessions", ".gemini/tmp")


def first_result_ms(bench: Bench, query: str, runs: int) -> float:
    def once() -> float:
        start = time.perf_counter()
        with subprocess.Popen(bench.driga(f"search {query}"), env=bench.environment, stdout=subprocess.PIPE) as search:
            search.stdout.readline()
            return (time.perf_counter() - start) * 1000

    return statistics.median(once() for _ in range(runs))


def beside_ripgrep(bench: Bench, work: str, word: str, runs: int, options: str = "") -> None:
    """`-il` names the files with a match, and `-im3` prints the first three of each, as Driga does."""
    flags = ("-il", "-im3")
    ripgreps = [["/usr/bin/rg", flag, word, *(str(bench.home / it) for it in HISTORIES)] for flag in flags]
    ours, *theirs = medians([bench.driga(f"search {word} {options}"), *ripgreps], bench.environment, runs)
    peers = (f"rg {flag} {ms:.0f} ms, {ours / ms:.2f} of its time" for flag, ms in zip(flags, theirs, strict=True))
    row(f"`driga search`, {work}", f"{ours:.0f} ms", *peers)


def timed_rows(bench: Bench, mode: str, runs: int) -> None:
    rare, planted = bench.truth["rare_word"], [it for it in bench.truth["transcripts"] if it["has_rare_word"]]
    found = bench.answer(f"search {rare}")["data"]["sessions"]
    if sorted(it["native_id"] for it in found) != sorted(it["id"] for it in planted):
        sys.exit("the search did not find exactly the planted sessions")
    if bench.answer(f"search {IN_TOOL_OUTPUT}")["data"]["sessions"]:
        sys.exit("the search matched tool output unasked")
    row(f"First result for a common word, {mode}", f"{first_result_ms(bench, COMMON, runs):.1f} ms")
    newest = max(it["last_ms"] for it in planted)
    newer = sum(it["bytes"] for it in bench.truth["transcripts"] if it["last_ms"] > newest)
    first = f"{first_result_ms(bench, rare, runs):.1f} ms"
    row(f"First result for a rare word, behind {newer / 1e6:.0f} MB of newer files, {mode}", first)
    beside_ripgrep(bench, f"a word in {len(planted)} sessions, {mode}", rare, runs)
    beside_ripgrep(bench, f"a word that is common in tool output, {mode}", IN_TOOL_OUTPUT, min(runs, 3))
    beside_ripgrep(bench, f"the same with `--tools`, {mode}", IN_TOOL_OUTPUT, min(runs, 3), "--tools")
    beside_ripgrep(bench, f"a word in every session, {mode}", COMMON, min(runs, 3))


def search_rows(bench: Bench, runs: int) -> None:
    rare = bench.truth["rare_word"]
    timed_rows(bench, "no collector", runs)
    for work, query in (("a rare word", rare), ("a word in every session", COMMON)):
        peak = peak_mib(bench.driga(f"search {query}"), bench.environment)
        row(f"Peak memory of both processes, {work}", f"{peak:.0f} MiB")

    with bench.live("last_ms"), bench.collector() as collector:
        bench.check_totals("collector")
        timed_rows(bench, "collector", runs)
        with timing_prompts(bench.options.driga, bench.environment, live_session(bench), "during searches"):
            until = time.monotonic() + 3
            while time.monotonic() < until:
                for query in (rare, COMMON):
                    bench.answer(f"search {query}")
        row("The collector's memory after them", f"{memory_mib(collector.pid, 'VmRSS'):.0f} MiB")
