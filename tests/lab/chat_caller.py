"""Tries to allow a card and raise the trust mode, and writes how the collector answered each call.

    chat_caller.py SOCKET IDS OUT

IDS is a file with a conversation's id and a card's. It need not exist yet.
"""

import sys
import time
from pathlib import Path

import grpc

socket, ids, out = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
while not ids.exists():
    time.sleep(0.05)
conversation, card = ids.read_bytes().split()


def text(field, value):
    return bytes([field << 3 | 2, len(value)]) + value


def answer(method, request):
    try:
        channel.unary_unary(f"/driga.v1.ChatService/{method}")(request, timeout=60)
    except grpc.RpcError as error:
        return error.code().name
    return "OK"


channel = grpc.insecure_channel(f"unix:{socket}", options=[("grpc.default_authority", "localhost")])
calls = {
    "GetConversations": b"",
    "DecideCard": text(1, conversation) + text(2, card) + b"\x18\x01",
    "SetTrust": text(1, conversation) + b"\x10\x04\x18\x01",
    "SendMessage": text(1, conversation) + text(2, b"hello"),
}
out.write_text(" ".join(answer(method, request) for method, request in calls.items()))
