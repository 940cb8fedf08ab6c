"""An installed Firefox, driven by WebDriver BiDi. Playwright drives only a build of its own."""

import json
import os
import subprocess
import time
from contextlib import closing, contextmanager

import websocket

# Whatever it would fetch for itself goes to a port of this machine on which nothing listens.
PREFERENCES = {"network.proxy.type": 1, "network.proxy.failover_direct": False}
for scheme in ("http", "ssl"):
    PREFERENCES |= {f"network.proxy.{scheme}": "127.0.0.1", f"network.proxy.{scheme}_port": 9}


class Tab:
    def __init__(self, socket):
        self.socket = socket
        self.ask("session.new", capabilities={})
        self.context = self.ask("browsingContext.create", type="tab")["context"]

    def ask(self, method, **params):
        self.socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        reply = json.loads(self.socket.recv())
        assert reply["type"] == "success", reply
        return reply["result"]

    def visit(self, url):
        self.ask("browsingContext.navigate", context=self.context, url=url, wait="complete")

    def run(self, expression):
        target = {"context": self.context}
        found = self.ask("script.evaluate", expression=expression, target=target, awaitPromise=True)
        assert found["type"] == "success", found
        return found["result"].get("value")

    def wait_for(self, selector, text):
        deadline = time.monotonic() + 60
        while (shown := self.run(f"document.querySelector({selector!r}).textContent")) != text:
            assert time.monotonic() < deadline, shown
            time.sleep(0.1)


@contextmanager
def running_firefox(program, profile):
    lines = (f'user_pref("{name}", {json.dumps(value)});' for name, value in PREFERENCES.items())
    (profile / "user.js").write_text("\n".join(lines))
    command = [program, "--headless", "--profile", profile, "--remote-debugging-port", "0"]
    environment = os.environ | {"HOME": str(profile)}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            address = next(line.split()[-1] for line in process.stderr if "ws://" in line)
            options = {"timeout": 120, "suppress_origin": True, "http_no_proxy": ["127.0.0.1"]}
            with closing(websocket.create_connection(f"{address}/session", **options)) as socket:
                yield Tab(socket)
        finally:
            process.terminate()
