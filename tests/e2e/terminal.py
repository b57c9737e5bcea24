"""A pseudo-terminal with a VT100's screen, as far as curses uses that."""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios
import time
import unicodedata

from harness import TIMEOUT

CODE = re.compile(r"\x1b\[(\??[\d;]*)([A-Za-z])|\x1b[()].|\x1b([M=>78])|([^\x1b])", re.S)
UP, DOWN, LEFT = "\x1bOA", "\x1bOB", "\x1bOD"


def columns_of(text):
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF")
               for c in text)


class Terminal:
    def __init__(self, case, *argv, size=(24, 80), **variables):
        self.fd, theirs = pty.openpty()
        self.said, self.size = b"", size
        fcntl.ioctl(self.fd, termios.TIOCSWINSZ, struct.pack("4H", *size, 0, 0))
        environment = {name: value for name, value in os.environ.items()
                       if name not in ("LINES", "COLUMNS")}
        self.process = subprocess.Popen(
            [str(word) for word in argv], stdin=theirs, stdout=theirs, stderr=theirs,
            env={**environment, "TERM": "vt100", **variables}, start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        os.close(theirs)
        case.addCleanup(self.close)

    def close(self):
        self.process.kill()
        self.process.wait()
        self.hang_up()

    def hang_up(self):
        if self.fd is not None:
            os.close(self.fd)
        self.fd = None

    def listen(self, seconds):
        """False once nothing has the terminal open."""
        while select.select([self.fd], [], [], seconds)[0]:
            try:
                self.said += os.read(self.fd, 1 << 16)
            except OSError:
                return False
            seconds = min(seconds, 0.03)
        return True

    def output(self):
        """All that it prints, until its end."""
        deadline = time.monotonic() + TIMEOUT
        while self.listen(1) and time.monotonic() < deadline:
            pass
        self.process.wait(TIMEOUT)
        return self.said.decode().replace("\r\n", "\n")

    def resize(self, *size):
        self.listen(0)
        self.said, self.size = b"", size
        fcntl.ioctl(self.fd, termios.TIOCSWINSZ, struct.pack("4H", *size, 0, 0))

    def screen(self):
        height, width = self.size
        lines, y, x, top, bottom = [[" "] * width for _ in range(height)], 0, 0, 0, height - 1
        for values, code, short, character in CODE.findall(self.said.decode(errors="replace")):
            first, second = ([int(n or 0) for n in values.lstrip("?").split(";")] + [0])[:2]
            if code == "H":
                y, x = max(first, 1) - 1, max(second, 1) - 1
            elif code and code in "ABCD":
                y += max(first, 1) * ((code == "B") - (code == "A"))
                x += max(first, 1) * ((code == "C") - (code == "D"))
            elif code == "r":
                top, bottom, y, x = max(first, 1) - 1, min(second or height, height) - 1, 0, 0
            elif code and code in "JK":
                for at in range(x + 1) if first == 1 else range(x, width):
                    lines[y][min(at, width - 1)] = " "
                for below in range(y + 1, height) if code == "J" else ():
                    lines[below] = [" "] * width
            elif short == "M" and y == top:
                lines[top:bottom + 1] = [[" "] * width] + lines[top:bottom]
            elif character == "\n" and y == bottom:
                lines[top:bottom + 1] = lines[top + 1:bottom + 1] + [[" "] * width]
            elif short == "M" or character == "\n":
                y += 1 if character else -1
            elif character and character in "\r\b\t":
                x = {"\r": 0, "\b": max(x - 1, 0), "\t": x // 8 * 8 + 8}[character]
            elif character >= " ":
                y, x = (y + 1, 0) if x >= width else (y, x)
                lines[min(y, height - 1)][x] = character
                x += 1
            y = min(max(y, 0), height - 1)
        return "\n".join("".join(line).rstrip() for line in lines)

    def expect(self, pattern, keys=""):
        """Types the keys, and waits until the screen matches."""
        os.write(self.fd, keys.encode())
        deadline = time.monotonic() + TIMEOUT / 4
        while True:
            is_open = self.listen(0.05)
            if found := re.search(pattern, self.screen(), re.M):
                return found
            if not is_open or time.monotonic() > deadline:
                raise AssertionError(f"{pattern} is not on the screen:\n{self.screen()}")

    def quit(self):
        os.write(self.fd, b"q")
        self.output()
        return self.process.returncode
