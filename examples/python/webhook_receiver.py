"""Receives Heddle's webhooks, checks their signatures, and prints each once.

pip install standardwebhooks
WEBHOOK_SECRET=whsec_... python webhook_receiver.py 8081
"""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

from standardwebhooks import Webhook, WebhookVerificationError

webhook = Webhook(os.environ["WEBHOOK_SECRET"])
# A real receiver keeps these in its database, in the transaction that acts on the notice.
seen: set[str] = set()


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", "0")))
        try:
            notice = webhook.verify(body, dict(self.headers.items()))
        except WebhookVerificationError:
            self.send_error(401)
            return
        if self.headers["webhook-id"] not in seen:
            seen.add(self.headers["webhook-id"])
            print(json.dumps(notice), flush=True)
        self.send_response(204)
        self.end_headers()


server = HTTPServer(("127.0.0.1", int(sys.argv[1])), Receiver)
address = f"http://127.0.0.1:{server.server_port}/"
print("Listening on", address, file=sys.stderr, flush=True)
server.serve_forever()
