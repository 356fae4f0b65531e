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
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import grpc
from measure import Environment, heading, medians, row
from stubs import dial

RUNS = 21


class Call(NamedTuple):
    """One piece of work, as each interface names it. Not every one has a command or an MCP tool."""

    command: str | None
    service: str
    method: str
    request: dict[str, Any] | None = None
    tool: str | None = None
    arguments: dict[str, str] | None = None


def views(session: str) -> list[Call]:
    def usage(by: str) -> Call:
        request = {"query": {"by": f"GROUPING_{by.upper()}"}}
        return Call(f"usage --by {by}", "View", "GetUsage", request, "usage", {"by": by})

    search = {"query": {"text": "timeout", "limit": 20}}
    return [
        Call("status", "Inbox", "GetStatus", tool="status"),
        Call("summary", "View", "GetSummary", tool="summary"),
        Call("agents", "View", "GetAgents", tool="agents"),
        Call(None, "Flow", "GetFlow", tool="flow"),
        Call("inbox", "Inbox", "GetInbox", tool="inbox"),
        Call("prompts", "Prompt", "GetPrompts", tool="prompts"),
        Call("usage", "View", "GetUsage", tool="usage"),
        *map(usage, ("project", "branch", "session")),
        Call("projects", "Project", "GetProjects", tool="projects"),
        Call("overlaps", "View", "GetOverlaps", tool="overlaps"),
        Call("machines", "Machine", "GetMachines", tool="machines"),
        Call("orphans", "Machine", "GetOrphans", tool="orphans"),
        Call("cleanup", "Cleanup", "GetCleanup", tool="cleanup"),
        Call(f"log {session}", "Log", "GetLog", {"query": {"id": session, "details": True}}),
        Call("search timeout --limit 20", "Search", "Search", search, "search", {"text": "timeout"}),
        Call("restore --dry-run", "Resume", "PlanRestore"),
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


def interface_rows(driga: Path, environment: Environment, scratch: Path, calls: list[Call]) -> None:
    channel = dial(Path(environment["DRIGA_DATA_DIR"]) / "driga.sock", scratch)
    link = json.loads(subprocess.check_output([driga, "web", "--json"], env=environment))["data"]["url"]
    browser = Browser(link)
    heading("View", "CLI", "gRPC", "gRPC-web", "MCP", "First call")
    with subprocess.Popen([driga, "mcp"], env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        mcp = Mcp(server)
        for command, service, name, fields, tool, arguments in calls:
            method = f"/driga.v1.{service}Service/{name}"
            request = getattr(messages(service), f"{name}Request")(**fields or {}).SerializeToString()
            over_grpc = partial(answers, channel, method, request)
            first = timed(over_grpc)
            whole = command and medians([[str(driga), *command.split(), "--json"]], environment, RUNS)[0]
            over_mcp = partial(mcp.ask, "tools/call", {"name": tool, "arguments": arguments or {}})
            row(
                f"`{command or tool}`",
                f"{whole:.1f} ms" if whole else "",
                median(over_grpc),
                median(partial(browser.call, method, request)),
                median(over_mcp) if tool else "",
                f"{first:.1f} ms",
            )
    channel.close()
    subprocess.run([driga, "web", "--logout"], env=environment, check=True, capture_output=True)


def answers(channel: grpc.Channel, method: str, request: bytes) -> list[bytes]:
    is_stream = method.endswith("/Search")
    return list(channel.unary_stream(method)(request)) if is_stream else [channel.unary_unary(method)(request)]
