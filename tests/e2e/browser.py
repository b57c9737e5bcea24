"""Drives headless Chromium through its debugging pipe, with real mouse and key events."""

import atexit
import base64
import functools
import itertools
import json
import os
import pathlib
import select
import shutil
import subprocess
import tempfile

TIMEOUT = 120
SHIFT = 8
KEY_CODES = {"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27, "End": 35, "ArrowLeft": 37,
             "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}
FLAGS = ("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--disable-extensions",
         "--disable-dev-shm-usage", "--disable-smooth-scrolling", "--remote-debugging-pipe",
         "--host-resolver-rules=MAP * ~NOTFOUND")


class Browser:
    def __init__(self):
        self.home = tempfile.mkdtemp(prefix="opkit-browser-")
        # Chromium wants its pipes as descriptors 3 and 4. Its sandbox does not work for root.
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", "chromium", *FLAGS,
             f"--user-data-dir={self.home}", *["--no-sandbox"] * (os.geteuid() == 0),
             "about:blank"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0,
            env=dict(os.environ, HOME=self.home))
        atexit.register(self.close)
        self.numbers, self.unread, self.events, self.session = itertools.count(1), b"", [], {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def close(self):
        # It ends when its pipe does.
        self.process.communicate(timeout=TIMEOUT)
        shutil.rmtree(self.home, ignore_errors=True)

    def receive(self):
        while b"\0" not in self.unread:
            is_ready = select.select([self.process.stdout], [], [], TIMEOUT)[0]
            more = is_ready and self.process.stdout.read(1 << 20)
            if not more:
                raise AssertionError("Chromium does not answer")
            self.unread += more
        message, self.unread = self.unread.split(b"\0", 1)
        self.events.append(json.loads(message))
        return self.events[-1]

    def call(self, method, **params):
        request = {"id": next(self.numbers), "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while (answer := self.receive()).get("id") != request["id"]:
            pass
        if "error" in answer:
            raise AssertionError(f"{method}: {answer['error']}")
        return answer["result"]

    def heard(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                           awaitPromise=True)
        if "exceptionDetails" in answer:
            raise AssertionError(f"{expression}: {answer['result'].get('description')}")
        return answer["result"].get("value")

    def wait_until(self, condition):
        self.evaluate(f"""new Promise(done => {{
            const look = () => ({condition}) ? done() : requestAnimationFrame(look);
            look();
        }})""")

    def settle(self):
        """Scrolling and resizing reach the page with the next frame."""
        self.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    def configure(self, width=1400, height=900, scheme="light", scale=1):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=scale, mobile=False)
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])

    def load(self, url):
        self.events.clear()
        self.call("Page.navigate", url=url)
        while not self.heard("Page.loadEventFired"):
            self.receive()

    def open(self, path, fragment=""):
        """Returns once a page of opview's has been drawn, or has failed."""
        # A query of its own makes it load even where only the fragment differs.
        self.load(f"{pathlib.Path(path).resolve().as_uri()}?{next(self.numbers)}{fragment}")
        self.wait_until("splash.hidden || splash.textContent.includes('cannot')")
        self.settle()

    def complaints(self):
        """Exceptions, and what the content security policy has refused."""
        return self.heard("Runtime.exceptionThrown") + [
            heard for heard in self.heard("Log.entryAdded") if heard["entry"]["level"] == "error"]

    def each(self, selector, expression):
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(e => {expression})")

    def texts(self, selector):
        """Of the elements that are shown."""
        return [" ".join(text.split()) for text in self.each(
            selector, "e.checkVisibility() ? e.innerText : null") if text is not None]

    def text(self, selector):
        return " ".join(self.texts(selector))

    def bounds(self, selector, words=""):
        """Of the first such element that has these words."""
        return self.evaluate(f"""(e => {{
            e.scrollIntoView({{block: "nearest"}});
            return e.getBoundingClientRect().toJSON();
        }})([...document.querySelectorAll({json.dumps(selector)})].find(
            e => e.textContent.includes({json.dumps(words)})))""")

    def mouse(self, kind, x, y, **more):
        self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", x=x, y=y, **more)

    def drag(self, start, end, modifiers=0):
        held = {"button": "left", "modifiers": modifiers}
        self.mouse("Moved", *start)
        self.mouse("Pressed", *start, clickCount=1, **held)
        if start != end:
            self.mouse("Moved", (start[0] + end[0]) / 2, end[1], **held)
            self.mouse("Moved", *end, **held)
        self.mouse("Released", *end, clickCount=1, **held)
        self.settle()

    def click_at(self, point, modifiers=0):
        self.drag(point, point, modifiers)

    def click(self, selector, words="", modifiers=0):
        box = self.bounds(selector, words)
        self.click_at((box["x"] + box["width"] / 2, box["y"] + box["height"] / 2), modifiers)

    def press(self, *keys):
        for key in keys:
            text = "\r" if key == "Enter" else "" if key in KEY_CODES else key
            for kind in ("keyDown", "keyUp"):
                self.call("Input.dispatchKeyEvent", type=kind, key=key, text=text,
                          windowsVirtualKeyCode=KEY_CODES.get(key, 0))
        self.settle()

    def screenshot(self, path):
        pathlib.Path(path).write_bytes(
            base64.b64decode(self.call("Page.captureScreenshot")["data"]))


shared_browser = functools.cache(Browser)
