import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(text, top=None, **choice):
    """An OpenAI reply. `top` is a mapping of tokens to log-probabilities, or one for each token."""
    positions = None
    if top is not None:
        positions = [
            {
                "token": max(each, key=each.get),
                "logprob": max(each.values()),
                "top_logprobs": [{"token": t, "logprob": v} for t, v in each.items()],
            }
            for each in (top if isinstance(top, list) else [top])
        ]
    return {
        "model": "scripted",
        "choices": [
            {
                "message": {"role": "assistant", "content": text},
                "logprobs": positions and {"content": positions},
                "finish_reason": "stop",
                **choice,
            }
        ],
        "usage": {"prompt_tokens": 20, "completion_tokens": 1},
    }


def message(text, stop_reason="end_turn"):
    """An Anthropic reply."""
    usage = {"input_tokens": 20, "output_tokens": 1}
    return {"content": [{"type": "text", "text": text}], "stop_reason": stop_reason, "usage": usage}


def error(status, text, headers=None, **fields):
    return status, {"error": {"message": text, **fields}}, headers or {}


def prompt_of(body):
    return next(turn["content"] for turn in body["messages"] if turn["role"] == "user")


class ScriptedServer(ThreadingHTTPServer):
    """Answers on loopback with `respond(body)`: a reply, or a status, a body and headers."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.respond = lambda body: completion("yes")
        self.requests = []
        self.lock = threading.Lock()
        self.flying = self.most_flying = 0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Tests kill clients in the middle of a call."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["content-length"])))
        with server.lock:
            server.requests.append(body)
            server.last_headers, server.last_path = self.headers, self.path
            server.flying += 1
            server.most_flying = max(server.most_flying, server.flying)
        reply = server.respond(body)
        with server.lock:
            server.flying -= 1
        status, content, headers = reply if isinstance(reply, tuple) else (200, reply, {})
        data = (content if isinstance(content, str) else json.dumps(content)).encode()
        self.send_response(status)
        for name, value in {"content-type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
