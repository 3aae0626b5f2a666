"""A launch-bound training loop, which runs in short turns so that several copies can be compared.

For each line of its input it makes STEPS steps, and prints the nanoseconds of the median one.
usage: torch_loop.py STEPS
"""

import os
import statistics
import sys
import time

import torch


def main(steps: int) -> None:
    # Handing each backward pass to another thread, or moving between cores, costs more from one
    # process to the next than the tools do.
    torch.autograd.set_multithreading_enabled(False)
    layers = [torch.nn.Conv2d(3, 16, 3), torch.nn.ReLU(), torch.nn.Flatten()]
    net = torch.nn.Sequential(*layers, torch.nn.Linear(16 * 900, 10)).cuda()
    optimizer = torch.optim.SGD(net.parameters(), 0.01)
    images = torch.randn(32, 3, 32, 32, device="cuda")

    def step() -> int:
        start = time.perf_counter_ns()
        optimizer.zero_grad()
        net(images).square().mean().backward()
        optimizer.step()
        return time.perf_counter_ns() - start

    step()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    for _ in sys.stdin:
        times = [step() for _ in range(steps)]
        torch.cuda.synchronize()
        print(statistics.median(times), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]))
