"""A clock for time budgets on which no test has to wait. As a script, it is `keytune` on that clock."""

import threading
from types import SimpleNamespace

from keytune.ggml.graph import Graph
from keytune.machine import usable_threads
from keytune.training import clock


class Machine(threading.Event):
    """Each graph takes it a second. It is also the job's `cancel`, on which the job rests."""

    def __init__(self):
        super().__init__()
        self.worked = 0.0
        self.rested = 0.0
        self.slowness = 1.0
        self.busy_cores = usable_threads()

    def now(self):
        return self.worked + self.rested

    def cpu_seconds(self):
        return self.worked * self.busy_cores

    def wait(self, seconds):
        self.rested += seconds


def simulate(set_attribute):
    machine = Machine()
    compute = Graph.run

    def timed(*arguments):
        machine.worked += machine.slowness
        return compute(*arguments)

    set_attribute(Graph, "run", timed)
    set_attribute(clock, "time", SimpleNamespace(perf_counter=machine.now, process_time=machine.cpu_seconds))
    return machine


if __name__ == "__main__":
    from keytune_service.cli.entry import main

    simulate(setattr)
    main()
