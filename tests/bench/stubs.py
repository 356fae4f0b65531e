"""Python stubs for the schema, made when they are needed."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

import grpc

PROTO = Path(__file__).resolve().parents[2] / "proto"


def dial(socket: Path, scratch: Path) -> grpc.Channel:
    """Afterwards, the package `driga.v1` can be imported."""
    schema = [str(path) for path in PROTO.glob("driga/v1/*.proto")]
    outputs = [f"--python_out={scratch}", f"--grpc_python_out={scratch}"]
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", f"-I{PROTO}", *outputs, *schema], check=True)
    sys.path.insert(0, str(scratch))
    options = [("grpc.default_authority", "localhost"), ("grpc.max_receive_message_length", -1)]
    return grpc.insecure_channel(f"unix:{socket}", options=options)
