"""Runs a command beside a stand-in for the model APIs of Anthropic, OpenAI and Google.

    scripted_model.py PORT SCRIPT LOG COMMAND...

SCRIPT is a JSON list of [tool, arguments]. The model calls each in turn, whether or not it is offered,
and then says "Done.". Every request is appended to LOG as a line of JSON.
"""

import json
import subprocess
import sys
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = Any
Call = tuple[str, Json] | None
ANSWER = "Done."


def walk(value: Json) -> Iterator[dict[str, Json]]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for item in value if isinstance(value, list) else []:
        yield from walk(item)


def next_call(request: Json, script: list[Json]) -> Call:
    """Each client has its own prefix for the tools of an MCP server."""
    answers = ("tool_result", "function_call_output", "custom_tool_call_output")
    parts = list(walk(request))
    done = sum(
        part.get("type") in answers or "functionResponse" in part for part in parts
    )
    if done >= len(script):
        return None
    name, arguments = script[done]
    offered = (part.get("name") for part in parts if "description" in part)
    return next(
        (
            it
            for it in offered
            if str(it).endswith(f"tidings_{name}")
            or str(it).endswith(f"tidings__{name}")
        ),
        name,
    ), arguments


def anthropic(call: Call, turn: str) -> list[Json]:
    block: Json = {"type": "text", "text": ""}
    delta: Json = {"type": "text_delta", "text": ANSWER}
    if call:
        block = {
            "type": "tool_use",
            "id": f"toolu_{turn}",
            "name": call[0],
            "input": {},
        }
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {
        "id": f"msg_{turn}",
        "type": "message",
        "role": "assistant",
        "model": "m",
    }
    stop = {"stop_reason": "tool_use" if call else "end_turn"}
    return [
        {
            "type": "message_start",
            "message": {**message, "content": [], "usage": usage},
        },
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]


def openai(call: Call, turn: str) -> list[Json]:
    text = [{"type": "output_text", "text": ANSWER}]
    item: Json = {
        "type": "message",
        "role": "assistant",
        "id": f"msg_{turn}",
        "content": text,
    }
    if call and isinstance(call[1], str):
        item = {
            "type": "custom_tool_call",
            "call_id": turn,
            "name": call[0],
            "input": call[1],
        }
    elif call:
        item = {
            "type": "function_call",
            "call_id": turn,
            "arguments": json.dumps(call[1]),
        }
        namespace, _, item["name"] = call[0].rpartition(".")
        item |= {"namespace": namespace} if namespace else {}
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    return [
        {"type": "response.created", "response": {"id": turn}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": turn, "usage": usage}},
    ]


def google(call: Call, _turn: str) -> list[Json]:
    part = (
        {"functionCall": {"name": call[0], "args": call[1]}}
        if call
        else {"text": ANSWER}
    )
    return [
        {
            "candidates": [
                {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
            ]
        }
    ]


def main() -> int:
    port, script, log, *command = sys.argv[1:]
    calls = json.loads(Path(script).read_text())
    apis = {
        "/messages": anthropic,
        "/responses": openai,
        ":streamGenerateContent": google,
    }

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            path = self.path.partition("?")[0]
            with open(log, "ab") as file:
                file.write(
                    json.dumps({"path": path, "body": json.loads(body)}).encode()
                    + b"\n"
                )
            api = next(
                (api for ending, api in apis.items() if path.endswith(ending)), None
            )
            if not api:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.send_header("connection", "close")
            self.end_headers()
            for event in api(next_call(json.loads(body), calls), f"t{len(body)}"):
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

        def do_GET(self) -> None:
            """This is how OpenAI's clients are told to do without a WebSocket."""
            self.send_error(426)

        def log_message(self, format: str, *args: Json) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", int(port)), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return subprocess.run(command, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
