#!/usr/bin/env python3
"""Simulate a multistage packet switch, and report its throughput, loss and delay.

The switch is a butterfly network of small crossbars with a queue at every crossbar input. Each stage sets
some bits of a packet's position to those of its destination. A link carries one packet a cycle, and a full
queue holds back the stage before it, so packets are lost only at the switch's inputs. Stages beyond
log2(ports) come first and scatter the traffic.
"""

from __future__ import annotations

import argparse
import random
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

HOTSPOT_SHARE = 0.1  # of all packets go to port 0
MEAN_BURST = 16  # cycles for which a bursty port keeps its destination, or its silence
REPORTS = 20


class Packet(NamedTuple):
    born: int
    destination: int
    detour: int  # where the scattering stages send it


class Stage(NamedTuple):
    bits: int  # of the position, which this stage sets
    scatters: bool
    queues: list[deque[Packet]]


def arrivals(traffic: str, ports: int, load: float, rng: random.Random) -> Iterator[int | None]:
    """For one port and each cycle, the destination of the packet that arrives, if one does."""
    while True:
        destination = 0 if traffic == "hotspot" and rng.random() < HOTSPOT_SHARE else rng.randrange(ports)
        arrival = destination if rng.random() < load else None
        yield arrival
        while traffic == "bursty" and rng.random() > 1 / MEAN_BURST:
            yield arrival


class Switch:
    def __init__(self, ports: int, stages: int, buffer: int, rng: random.Random) -> None:
        width = ports.bit_length() - 1
        routing = min(stages, width)
        edges = [1 << (width * stage // routing) for stage in range(routing + 1)]
        plan = [(1 << (stage % width), True) for stage in range(stages - routing)]
        plan += [(edges[stage + 1] - edges[stage], False) for stage in range(routing)]
        self.stages = [Stage(bits, scatters, [deque() for _ in range(ports)]) for bits, scatters in plan]
        self.ports, self.buffer, self.rng = ports, buffer, rng
        self.offered = self.lost = 0
        self.delays: Counter[int] = Counter()

    def offer(self, port: int, destination: int, cycle: int) -> None:
        self.offered += 1
        queue = self.stages[0].queues[port]
        if len(queue) < self.buffer:
            queue.append(Packet(cycle, destination, self.rng.randrange(self.ports)))
        else:
            self.lost += 1

    def advance(self, cycle: int) -> None:
        """Move packets one stage on, the last stage first so that it makes room."""
        ahead: list[deque[Packet]] | None = None
        for bits, scatters, queues in reversed(self.stages):
            taken = set()
            favoured = self.rng.randrange(self.ports)  # so that no input always wins a contest
            for turn in range(self.ports):
                position = turn ^ favoured
                if not (queue := queues[position]):
                    continue
                link = position & ~bits | (queue[0].detour if scatters else queue[0].destination) & bits
                if link in taken:
                    continue
                taken.add(link)
                if ahead is None:
                    self.delays[cycle - queue.popleft().born] += 1
                elif len(ahead[link]) < self.buffer:
                    ahead[link].append(queue.popleft())
            ahead = queues

    def throughput(self, cycles: int) -> float:
        return sum(self.delays.values()) / (cycles * self.ports)

    def loss(self) -> float:
        return self.lost / max(1, self.offered)

    def mean_delay(self) -> float:
        return sum(delay * count for delay, count in self.delays.items()) / max(1, sum(self.delays.values()))


def simulate(options: argparse.Namespace) -> None:
    rng = random.Random(options.seed)
    stages = options.stages or options.ports.bit_length() - 1
    switch = Switch(options.ports, stages, options.buffer, rng)
    sources = [arrivals(options.traffic, options.ports, options.load, rng) for _ in range(options.ports)]
    print(
        f"{options.ports} ports, {stages} stages, {options.traffic} traffic at load {options.load:g}",
        flush=True,
    )
    started = time.monotonic()
    for cycle in range(1, options.cycles + 1):
        switch.advance(cycle)
        for port, source in enumerate(sources):
            if (destination := next(source)) is not None:
                switch.offer(port, destination, cycle)
        if cycle * REPORTS % options.cycles < REPORTS:
            done = cycle / options.cycles
            print(f"{done:4.0%}  cycle {cycle}  throughput {switch.throughput(cycle):.3f}", flush=True)
        if options.pace and (early := started + cycle / options.pace - time.monotonic()) > 0.1:
            time.sleep(early)
    print(
        f"throughput {switch.throughput(options.cycles):.3f}  loss {switch.loss():.1%}"
        f"  delay {switch.mean_delay():.1f} cycles"
    )


def between(kind: type[float], low: float, high: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low <= kind(text) <= high:
            raise argparse.ArgumentTypeError(f"{text} is not between {low} and {high}")
        return kind(text)

    return number


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--ports", type=int, choices=[2**n for n in range(1, 11)], default=16, help="inputs, and outputs")
    add("--stages", type=between(int, 1, 12), help="default: log2(ports), which makes 2x2 crossbars")
    add("--load", type=between(float, 0, 1), default=0.6, help="packets offered to a port in a cycle")
    add("--traffic", choices=["uniform", "hotspot", "bursty"], default="uniform")
    add("--cycles", type=between(int, 1, 10**8), default=20_000, help="length of the run")
    add("--seed", type=int, default=1, help="the same seed gives the same result")
    add("--buffer", type=between(int, 1, 1024), default=4, help="packets that a queue holds")
    add("--pace", type=between(int, 0, 10**8), default=0, help="most cycles a second; 0 is flat out")
    simulate(parser.parse_args())


if __name__ == "__main__":
    main()
