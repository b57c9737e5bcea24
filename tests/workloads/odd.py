"""Python that is awkward to profile. The first argument names what to do."""

import contextlib
import multiprocessing
import os
import sys
import threading
import time


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(i for i in range(500))


def in_child():
    burn(0.2)


def in_parent():
    burn(0.2)


def children():
    for method in ("fork", "spawn"):
        child = multiprocessing.get_context(method).Process(target=in_child)
        child.start()
        child.join()
    in_parent()


def callbacks():
    while time.process_time() < 1:
        sum(i for i in range(500))
        sorted(range(300), key=lambda i: -i)


def twins():
    """Each pair differs only in a letter and a line, and some such pairs in the same bits."""
    for line in range(16):
        names = {"burn": burn}
        exec("\n" * line + "def a():\n burn(0.02)", names)
        exec("\n" * (line + 1) + "def b():\n burn(0.02)", names)
        names["a"]()
        names["b"]()


def left_numbers():
    for i in range(20):
        yield i + 1


def right_numbers():
    for i in range(20):
        yield i * 2


def left():
    return sum(left_numbers())


def right():
    for _ in right_numbers():
        pass


def brief_generators():
    while time.process_time() < 0.6:
        for _ in range(1000):
            left()
            right()


def cleans_up():
    try:
        yield
    finally:
        burn(0.2)


def passes_on():
    yield from cleans_up()


def throws():
    generator = passes_on()
    next(generator)
    with contextlib.suppress(KeyError):
        generator.throw(KeyError())


def hosts():
    name = "_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters"
    interpreters = __import__(name)
    guest = interpreters.create()
    interpreters.run_string(guest, "def guest():\n for _ in range(20_000_000): pass\nguest()")
    interpreters.destroy(guest)


def too_deep():
    sys.setrecursionlimit(9999)
    descend(2500)


def clock():
    return time.thread_time()


def crowd():
    """Reading that clock lets the kernel preempt. They all stay on two CPUs."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    for _ in range(6):
        if not os.fork():
            while clock() < 0.3:
                brief(200_000)
            os._exit(0)
    for _ in range(6):
        os.wait()


def brief_children():
    for _ in range(40):
        if not os.fork():
            burn(0.005)
            os._exit(0)
        os.wait()


def descend(depth):
    return descend(depth - 1) if depth else burn(0.2)


def deep():
    descend(300)


def endless_exec(seconds="0.6"):
    """Function N calls only helper N, though all take turns at the same addresses."""
    end, n = time.monotonic() + float(seconds), 0
    while time.monotonic() < end:
        n += 1
        # Only BPF can name code that is gone within microseconds, but neither may misname it.
        text = (f"def helper{n}():\n for i in range({3000 if n % 4 else 60000}): pass\n"
                f"def caller{n}():\n helper{n}()\ncaller{n}()")
        names = {}
        exec(compile(text, f"made{n}.py", "exec"), names)
        # Without the cycle, the code is freed at once.
        if n % 2000 < 1000:
            names.clear()


def brief(rounds):
    for _ in range(rounds):
        pass


def brief_calls(how):
    """Prints the share of calls of some microseconds, to one function or each to a new one."""
    numbers, clock = list(range(4000)), time.perf_counter
    spent, start = 0, clock()
    while time.process_time() < 0.8:
        for _ in range(20):
            called = brief
            if how == "new":
                names = {}
                exec("def brief(rounds):\n for _ in range(rounds): pass", names)
                called = names["brief"]
            before = clock()
            called(3000 if how == "new" else 1000)
            spent += clock() - before
            sum(numbers)
    print(100 * spent / (clock() - start))


def serve():
    print("ready", flush=True)
    while True:
        burn(1)


def nap():
    time.sleep(0.3)  # line: nap


def take(lock):
    with lock:  # line: take
        pass


def waits():
    lock = threading.Lock()
    with lock:
        taker = threading.Thread(target=take, args=(lock,))
        taker.start()
        nap()
    taker.join()
    rivals = [threading.Thread(target=burn, args=(0.15,)) for _ in range(2)]
    for step in (threading.Thread.start, threading.Thread.join):
        for rival in rivals:
            step(rival)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
