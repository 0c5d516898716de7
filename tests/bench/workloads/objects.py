"""Does little but make and drop small objects, 20 calls deep: the worst case for a tracer."""


class Point:
    def __init__(self, number):
        self.name = str(number)
        self.place = [number, number + 1000]


def fill(depth):
    if depth:
        return fill(depth - 1)
    recent = {}
    for number in range(1500000):
        recent[number % 5000] = (Point(number), f"point {number}")
    return len(recent)


print(fill(20))
