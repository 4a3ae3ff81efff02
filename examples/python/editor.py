"""Drive a Heddle session from Python, with the standard library alone.

This program plays an editor. It pushes the name of the open file as context,
and offers a tool of its own with which the model reads that file.

    export HEDDLE_TOKEN=secret
    heddle serve &
    python3 editor.py notes.txt "What is this about?"
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterator, Mapping
from http.client import HTTPResponse
from pathlib import Path
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.request import Request, urlopen

URL = os.environ.get("HEDDLE_URL", "http://127.0.0.1:5314")
TOKEN = os.environ.get("HEDDLE_TOKEN", "")


def send(method: str, path: str, body: Mapping[str, object] | None = None) -> HTTPResponse:
    data = None if body is None else json.dumps(body).encode()
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
    try:
        response: HTTPResponse = urlopen(Request(f"{URL}/v1{path}", data, headers, method=method))
    except HTTPError as refusal:
        problem = json.load(refusal)
        sys.exit(f"{problem['code']}: {problem['detail']}")
    except URLError as error:
        sys.exit(f"cannot reach {URL}: {error.reason}")
    return response


def events(session: str, started: HTTPResponse) -> Iterator[dict[str, Any]]:
    """Yield what a prompt or an answer brings about, until its run ends or waits."""
    run = json.load(started)
    with send("GET", f"{session}/runs/{run['run_id']}/events?after={run['after']}") as stream:
        for line in stream:
            if line.startswith(b"data:"):
                yield json.loads(line[5:])


def main(file: Path, question: str) -> None:
    tool = {"name": "read_open_file", "description": "Read the file that is open in the editor."}
    session = "/sessions/" + json.load(send("POST", "/sessions", {"external_tools": [tool]}))["id"]
    context = {"key": "editor", "text": f"The open file is {file.name}."}
    send("PUT", f"{session}/context", {"contributions": [context]})

    started = send("POST", f"{session}/prompt", {"input": question})
    while True:
        for event in events(session, started):
            if event.get("type") == "text_delta":
                print(event["text"], end="", flush=True)
        info = json.load(send("GET", session))
        if not info["pending"]:
            break
        for wait in info["pending"]:
            answer: dict[str, object] = {"decision": "reject", "error": "Nobody is here to ask."}
            if wait["tool"] == tool["name"]:
                answer = {"result": file.read_text(encoding="utf-8"), "writes": {"read": file.name}}
            started = send("POST", f"{session}/answers/{wait['id']}", answer)

    result = json.load(send("GET", f"{session}/runs/{info['run_id']}?wait=true"))
    if result["error"]:
        sys.exit(result["error"]["message"])
    print(f"\nstate: {json.dumps(result['state'])}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit("usage: editor.py FILE QUESTION")
    if not Path(sys.argv[1]).is_file():
        sys.exit(f"{sys.argv[1]} is not a file")
    main(Path(sys.argv[1]), sys.argv[2])
