"""How soon the terminal UI and the browser show a screen that the user opens, with a collector."""

from __future__ import annotations

import os
import statistics
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from measure import Environment, heading, row
from terminal import MARK, Screen
from web import in_chromium

RUNS = 7
# Only search results have this mark. A word could also be in the titles that are listed before them.
CHOSEN_EXCERPT = "›".encode()


class Opening(NamedTuple):
    name: str
    keys: bytes
    # What only a terminal frame with the screen's contents has.
    text: bytes
    address: str
    selector: str


def in_terminal(driga: Path, environment: Environment, opening: Opening) -> float:
    with ExitStack() as stack:
        screen = Screen(stack, [driga, "top"], environment | {"TERM": "xterm-256color"})
        screen.until_frame_with(MARK)
        screen.drain()
        began = time.perf_counter()
        os.write(screen.master, opening.keys)
        screen.until_frame_with(opening.text)
        return (time.perf_counter() - began) * 1000


def screen_rows(driga: Path, environment: Environment, openings: list[Opening]) -> None:
    heading("Screen", "Terminal", "Browser", "")
    for opening in openings:
        terminal = statistics.median(in_terminal(driga, environment, opening) for _ in range(RUNS))
        times = in_chromium(
            "screens.mjs", driga, environment, address=opening.address, selector=opening.selector, runs=RUNS
        )
        row(opening.name, f"{terminal:.1f} ms", f"{statistics.median(times):.0f} ms")
