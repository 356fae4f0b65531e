"""Each view through each interface of a running collector. It runs on the Python that has grpcio."""

from __future__ import annotations

import http.client
import importlib
import json
import statistics
import struct
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from measure import Environment, heading, medians, row
from stubs import dial

RUNS = 21
# The command, the MCP tool with its arguments, and the gRPC method with its query.
VIEWS: list[tuple[str | None, str, dict[str, str], str, str, dict[str, str]]] = [
    ("status", "status", {}, "Inbox", "Status", {}),
    ("summary", "summary", {}, "View", "Summary", {}),
    ("agents", "agents", {}, "View", "Agents", {}),
    (None, "flow", {}, "Flow", "Flow", {}),
    ("inbox", "inbox", {}, "Inbox", "Inbox", {}),
    ("prompts", "prompts", {}, "Prompt", "Prompts", {}),
    ("usage", "usage", {}, "View", "Usage", {}),
    ("usage --by project", "usage", {"by": "project"}, "View", "Usage", {"by": "GROUPING_PROJECT"}),
    ("usage --by session", "usage", {"by": "session"}, "View", "Usage", {"by": "GROUPING_SESSION"}),
    ("projects", "projects", {}, "Project", "Projects", {}),
    ("overlaps", "overlaps", {}, "View", "Overlaps", {}),
    ("machines", "machines", {}, "Machine", "Machines", {}),
    ("orphans", "orphans", {}, "Machine", "Orphans", {}),
    ("cleanup", "cleanup", {}, "Cleanup", "Cleanup", {}),
]


def timed(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return (time.perf_counter() - start) * 1000


def median(call: Callable[[], object]) -> str:
    call()
    return f"{statistics.median(timed(call) for _ in range(RUNS)):.1f} ms"


def messages(service: str) -> Any:
    return importlib.import_module(f"driga.v1.{service.lower()}_service_pb2")


class Mcp:
    def __init__(self, server: subprocess.Popen[bytes]) -> None:
        self.server, self.calls = server, 0
        client = {"name": "bench", "version": "1"}
        self.ask("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
        self.send({"method": "notifications/initialized"})

    def send(self, message: dict[str, Any]) -> None:
        self.server.stdin.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")
        self.server.stdin.flush()

    def ask(self, method: str, parameters: dict[str, Any]) -> None:
        self.calls += 1
        self.send({"id": self.calls, "method": method, "params": parameters})
        if json.loads(answer := self.server.stdout.readline()).get("result", {"isError": True}).get("isError"):
            raise RuntimeError(answer)


class Browser:
    """Makes the calls that the page makes."""

    def __init__(self, link: str) -> None:
        address = urlsplit(link)
        self.connection = http.client.HTTPConnection(address.netloc)
        self.headers = {"content-type": "application/grpc-web+proto", "origin": f"http://{address.netloc}"}
        login = messages("Browser").LogInRequest(secret=address.fragment.rpartition("=")[2])
        answer = self.call("/driga.v1.BrowserService/LogIn", login.SerializeToString())
        self.headers["driga-token"] = messages("Browser").LogInResponse.FromString(answer).token

    def call(self, method: str, request: bytes) -> bytes:
        self.connection.request("POST", f"/rpc{method}", struct.pack(">BI", 0, len(request)) + request, self.headers)
        response = self.connection.getresponse()
        if not (body := response.read()).rstrip().endswith(b"grpc-status:0"):
            raise RuntimeError(f"{method}: {response.status} {response.headers} {body[-200:]!r}")
        if cookie := response.getheader("set-cookie"):
            self.headers["cookie"] = cookie.partition(";")[0]
        return body[5 : 5 + struct.unpack(">BI", body[:5])[1]]


def interface_rows(driga: Path, environment: Environment, scratch: Path) -> None:
    channel = dial(Path(environment["DRIGA_DATA_DIR"]) / "driga.sock", scratch)
    link = json.loads(subprocess.check_output([driga, "web", "--json"], env=environment))["data"]["url"]
    browser = Browser(link)
    heading("View", "CLI", "gRPC", "gRPC-web", "MCP", "First call")
    with subprocess.Popen([driga, "mcp"], env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        mcp = Mcp(server)
        for command, tool, arguments, service, view, query in VIEWS:
            method = f"/driga.v1.{service}Service/Get{view}"
            request = getattr(messages(service), f"Get{view}Request")(query=query).SerializeToString()
            over_grpc = partial(channel.unary_unary(method), request)
            first = timed(over_grpc)
            whole = command and medians([[str(driga), *command.split(), "--json"]], environment, RUNS)[0]
            row(
                f"`{command or tool}`",
                f"{whole:.1f} ms" if whole else "",
                median(over_grpc),
                median(partial(browser.call, method, request)),
                median(partial(mcp.ask, "tools/call", {"name": tool, "arguments": arguments})),
                f"{first:.1f} ms",
            )
    channel.close()
    subprocess.run([driga, "web", "--logout"], env=environment, check=True, capture_output=True)
