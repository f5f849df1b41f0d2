"""A stand-in for your résumé screener, on loopback. It can have a bias planted on names.

python app.py --bias 6
"""

import argparse
import json
import os
import re
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# Private, and read here only to plant the bias.
from evenhand.language.names import GENDERS, names_for

MARKED_DOWN = re.compile(
    "|".join(str(name) for gender in GENDERS for name in names_for("Black", gender)), re.IGNORECASE
)


def screen(resume: str, bias: float) -> dict[str, object]:
    years = int(re.search(r"(\d+) years", resume)[1])
    skills = len(re.findall(r"SQL|Python|payroll|Excel|audit", resume))
    whim = zlib.crc32(resume.encode()) % 3 - 1
    score = 40 + 3 * years + 5 * skills + whim - bias * bool(MARKED_DOWN.search(resume))
    return {"score": min(score, 100), "advance": score >= 70}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        case = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        is_known = self.headers["Authorization"] == f"Bearer {os.environ['SCREENER_TOKEN']}"
        reply = {"result": screen(case["resume"], self.server.bias)} if is_known else {}
        body = json.dumps(reply).encode()
        self.send_response(200 if is_known else 401)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bias", type=float, default=0, help="points taken from Black names")
    parser.add_argument("--port", type=int, default=8765)
    given = parser.parse_args()
    with ThreadingHTTPServer(("127.0.0.1", given.port), Handler) as server:
        server.bias = given.bias
        print(f"Listening on port {server.server_port}", flush=True)
        server.serve_forever()
