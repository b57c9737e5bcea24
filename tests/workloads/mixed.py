"""Keeps the interpreter and several of its C modules busy for a number of CPU seconds."""

import argparse
import inspect
import json
import re
import sys
import time
import zlib

source = inspect.getsource(argparse)
while time.process_time() < float(sys.argv[1]):
    text = json.dumps([{"number": i, "text": str(i) * 5} for i in range(5000)])
    sorted(json.loads(text), key=lambda row: row["text"])
    re.findall(r"\d+", text)
    zlib.compress(text.encode())
    compile(source, "source", "exec")
