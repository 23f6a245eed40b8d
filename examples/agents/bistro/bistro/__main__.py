"""The HTTP interface. Conversations are kept in memory."""

import json
import os
import re
import traceback
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from anthropic.types import MessageParam

from .agent import reply

conversations: dict[str, list[MessageParam]] = {}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        found = re.fullmatch(r"/conversations/(\w+)/messages", self.path)
        if self.path == "/conversations":
            self.open_conversation()
        elif found and found[1] in conversations:
            self.stream_reply(conversations[found[1]], json.loads(body)["text"])
        else:
            self.send_error(404)

    def open_conversation(self) -> None:
        name = uuid.uuid4().hex
        conversations[name] = []
        self.begin("application/json")
        self.wfile.write(json.dumps({"id": name}).encode())

    def stream_reply(self, messages: list[MessageParam], text: str) -> None:
        self.begin("text/event-stream")
        try:
            for piece in reply(messages, text):
                self.send_event("delta", {"text": piece})
            self.send_event("done", {})
        except Exception as error:
            traceback.print_exc()
            self.send_event("error", {"error": str(error)})

    def begin(self, content_type: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.end_headers()

    def send_event(self, name: str, data: dict[str, str]) -> None:
        self.wfile.write(f"event: {name}\ndata: {json.dumps(data)}\n\n".encode())


ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("PORT", 8000))), Handler).serve_forever()
