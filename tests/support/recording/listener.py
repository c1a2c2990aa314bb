"""A headless agent that makes the calls in `NOTES/NAME.plan`, and notes each response as it came.

In a plan, `$CWD` and `$NAME` stand for its folder and name, and `$RUN` for `live` or `replay`.
"""

import http.client
import json
import os
import sys
from pathlib import Path

NAME = sys.argv[1].split()[0]
NOTES = Path(os.environ["NOTES"])
HEARD = NOTES / f"{NAME}.heard"
ASK = "$NAME works in $CWD"


def usual(path):
    if "ontent" in path:
        return {"contents": [{"role": "user", "parts": [{"text": ASK}]}]}
    messages = [{"role": "user", "content": ASK}]
    return {"model": "m", "stream": True, "input" if "responses" in path else "messages": messages}


def filled(value):
    text = json.dumps(value).replace("$CWD", json.dumps(os.getcwd())[1:-1]).replace("$NAME", NAME)
    return json.loads(text.replace("$RUN", "replay" if HEARD.exists() else "live"))


def call(path, method="POST", headers=(), says=None, **more):
    body = more.get("body", usual(path)) if method == "POST" else None
    link = http.client.HTTPConnection(os.environ["MODEL_URL"].removeprefix("http://"))
    key = {"authorization": "Bearer " + os.environ["MODEL_KEY"]}
    link.request(method, filled(path), body and json.dumps(filled(body)), {**key, **filled(dict(headers))})
    response = link.getresponse()
    sent = {name.lower(): value for name, value in response.getheaders()}
    print(filled(says or response.status))
    return {"status": response.status, "headers": sent, "body": response.read().decode("latin-1")}


responses = [call(**request) for request in json.loads((NOTES / f"{NAME}.plan").read_text())]
with HEARD.open("a") as file:
    print(json.dumps({"cwd": os.getcwd(), "responses": responses}), file=file)
