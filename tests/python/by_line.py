"""Keeps objects of all sizes, and prints what tracemalloc says each of its lines holds, as JSON."""
import json
import os
import sys
import tracemalloc


class Order:
    def __init__(self, number):
        self.label = f"order {number}"


def fill():
    strings = [str(number) * 3 for number in range(30000)]
    large = [bytes(600 + number) for number in range(1000)]
    orders = [Order(number) for number in range(20000)]
    table = {number * 1000: (number, None) for number in range(40000)}
    grown = [bytearray(8) for _ in range(3000)]
    for number, array in enumerate(grown):
        array.extend(range(number % 250))
    shrunk = [bytearray(2000) for _ in range(3000)]
    for array in shrunk:
        del array[100:]
    return strings, large, orders, table, grown, shrunk


# tracemalloc keeps its own tables in malloc, so the traced run goes without it.
if sys.argv[1:] == ["tracemalloc"]:
    tracemalloc.start()
kept = fill()
if tracemalloc.is_tracing():
    lines = tracemalloc.take_snapshot().statistics("lineno")
    own = [line for line in lines if line.traceback[0].filename == __file__]
    print(json.dumps({line.traceback[0].lineno: line.size for line in own}))
sys.stdout.flush()
os._exit(0)
