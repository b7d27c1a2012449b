"""Drive an ordinary Firefox through WebDriver BiDi, with the subset of Playwright's API that the tests use.

Playwright itself needs its own build of Firefox.
"""

import itertools
import json
import subprocess
import time
from contextlib import closing, contextmanager

from websocket import create_connection

TIMEOUT_SECONDS = 90


class FirefoxTab:
    def __init__(self, socket):
        self.socket = socket
        self.message_ids = itertools.count()
        self.send_command("session.new", capabilities={})
        self.context = self.send_command("browsingContext.create", type="tab")["context"]

    def send_command(self, method, **params):
        message_id = next(self.message_ids)
        self.socket.send(json.dumps({"id": message_id, "method": method, "params": params}))
        while (reply := json.loads(self.socket.recv())).get("id") != message_id:
            pass
        if reply["type"] == "error":
            raise ConnectionError(reply["message"])
        return reply["result"]

    def goto(self, url):
        for destination in ["about:blank", url]:  # A change of fragment alone would not reload the page.
            self.send_command(
                "browsingContext.navigate", context=self.context, url=destination, wait="complete"
            )

    def set_viewport_size(self, size):
        self.send_command("browsingContext.setViewport", context=self.context, viewport=size)

    def evaluate(self, script, argument=None):
        expression = f"""(async (value) => JSON.stringify(
            await (value instanceof Function ? value({json.dumps(argument)}) : value) ?? null))({script})"""
        reply = self.send_command(
            "script.evaluate", expression=expression, target={"context": self.context}, awaitPromise=True
        )
        assert reply["type"] == "success", reply["exceptionDetails"]["text"]
        return json.loads(reply["result"]["value"])

    def wait_for_function(self, script):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while True:
            try:
                if self.evaluate(f"Boolean({script})"):
                    return
            except ConnectionError:  # The page was being replaced.
                pass
            assert time.monotonic() < deadline, script
            time.sleep(0.1)

    def perform_actions(self, kind, *actions):
        source = {"type": kind, "id": kind, "actions": list(actions)}
        self.send_command("input.performActions", context=self.context, actions=[source])

    def click(self, selector):
        get_center = """(selector) => {
            const node = document.querySelector(selector);
            node.scrollIntoView({ block: "nearest" });
            const { x, y, width, height } = node.getClientRects()[0];
            return { x: Math.round(x + width / 2), y: Math.round(y + height / 2) };
        }"""
        button_actions = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self.perform_actions(
            "pointer", {"type": "pointerMove", **self.evaluate(get_center, selector)}, *button_actions
        )

    def press(self, selector, key):
        self.evaluate("(selector) => document.querySelector(selector).focus()", selector)
        code = {"ArrowRight": "\ue014", "ArrowDown": "\ue015"}[key]
        self.perform_actions("key", {"type": "keyDown", "value": code}, {"type": "keyUp", "value": code})


@contextmanager
def launch_firefox(executable, profile):
    """A tab in a headless Firefox with DNS disabled. `profile` is an empty directory."""
    (profile / "user.js").write_text('user_pref("network.dns.disabled", true);')
    command = [executable, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as firefox:
        try:
            server_file = profile / "WebDriverBiDiServer.json"
            deadline = time.monotonic() + TIMEOUT_SECONDS
            while not (server_file.exists() and server_file.stat().st_size):
                assert firefox.poll() is None and time.monotonic() < deadline, "Firefox did not start"
                time.sleep(0.1)
            socket_url = "ws://{ws_host}:{ws_port}/session".format(**json.loads(server_file.read_text()))
            with closing(create_connection(socket_url, TIMEOUT_SECONDS, suppress_origin=True)) as socket:
                yield FirefoxTab(socket)
        finally:
            firefox.terminate()
