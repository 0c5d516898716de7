"""Allocates from seeded random stacks, and prints what sys._getframe() says of each, as JSON."""
import asyncio
import itertools
import json
import random
import sys
import threading

import probe

noted = []
sizes = itertools.count(1)


def note():
    """Records its caller's stack. Only the extension's call_back calls `called_back`."""
    frames, frame = [], sys._getframe(1)
    while frame:
        code = frame.f_code
        frames.append([getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno])
        if code.co_name == "called_back":
            frames.append(["call_back"])
        frame = frame.f_back
    size = next(sizes)
    noted.append([size, frames])
    return size


def plain(go):
    probe.keep(note())
    go()


def without_gil(go):
    probe.keep_without_gil(note())
    go()


def through_c(go):
    def called_back():
        probe.keep(note())
        go()
    probe.call_back(called_back)


def generator(go):
    def inner():
        yield probe.keep(note())
        go()

    def outer():
        yield from inner()
    for _ in outer():
        probe.keep(note())


def comprehension(go):
    return [(probe.keep(note()), go()) for _ in range(1)], (lambda: probe.keep(note()))()


def coroutine(go):
    async def inner():
        await asyncio.sleep(0)
        probe.keep(note())
        go()

    async def outer():
        await inner()
    running = outer()
    running.send(None)
    try:
        running.send(None)
    except StopIteration:
        pass


class Größe:
    def __init__(self, go):
        probe.keep(note())
        self.go = go

    @property
    def 大きさ(self):
        probe.keep(note())
        return self.go()


def method(go):
    return Größe(go).大きさ


def handler(go):
    try:
        raise ValueError
    except ValueError:
        probe.keep(note())
    finally:
        go()


def compiled(go):
    """Each of these dies at once, and the next takes its address."""
    number = random.randrange(40)
    source = "\n" * (number * 11) + f"def f{number}():\n    probe.keep(note()); go()\nf{number}()"
    exec(compile(source, f"/made up/🐍 {number % 7}.py", "exec"), {**globals(), "go": go})


def far_apart(go):
    source = "x = [" + "0,\n" * 300 + "]\nprobe.keep(note())\ngo()"
    exec(compile(source, "<far apart>", "exec"), {**globals(), "go": go})


WAYS = [plain, without_gil, through_c, generator, comprehension, coroutine, method, handler, compiled,
        far_apart]


def descend(dice, depth):
    if depth:
        dice.choice(WAYS)(lambda: descend(dice, depth - 1))


def work(seed):
    dice = random.Random(seed)
    for _ in range(150):
        descend(dice, dice.randrange(1, 9))


async def served():
    await asyncio.sleep(0)
    probe.keep(note())


threads = [threading.Thread(target=work, args=(seed,)) for seed in range(4)]
for thread in threads:
    thread.start()
work(4)
for thread in threads:
    thread.join()
asyncio.run(served())
json.dump(noted, sys.stdout)
