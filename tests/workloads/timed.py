"""Spends CPU time in known ways, and prints that of each function as JSON. Takes the seconds."""

import asyncio
import json
import sys
import threading
import time
import zlib

spent = {}
DATA = bytes(range(256)) * 4000


def spin(rounds):
    total = 0
    for i in range(rounds):
        total += i * i  # line: spin
    return total


class Shop:
    def checkout(self):
        return spin(60000)


def größe():
    return spin(30000)


def in_extension():
    return zlib.compress(DATA)


def by_key(item):
    return spin(200) + item


def with_callbacks():
    return sorted(range(200), key=by_key)


def numbers():
    for _ in range(20):
        yield spin(2000)


def with_generator():
    return sum(numbers())


async def step():
    await asyncio.sleep(0)
    return spin(10000)


async def steps():
    return [await step() for _ in range(4)]


def with_coroutines():
    return asyncio.run(steps())


def timed(function):
    start = time.thread_time()
    function()
    spent[function.__name__] = spent.get(function.__name__, 0) + time.thread_time() - start


def in_thread():
    return spin(40000)


def with_thread():
    thread = threading.Thread(target=timed, args=(in_thread,))
    thread.start()
    thread.join()


def main():
    end = time.process_time() + float(sys.argv[1])
    while time.process_time() < end:
        for function in (Shop().checkout, größe, in_extension, with_callbacks, with_generator,
                         with_coroutines):
            timed(function)
        if "one-thread" not in sys.argv:
            with_thread()
        time.sleep(0.002)
    print(json.dumps(spent))


main()
