"""A launch-bound training loop. Prints the nanoseconds of its median step. usage: torch_loop.py STEPS"""

import statistics
import sys
import time

import torch


def main(steps: int) -> None:
    layers = [torch.nn.Conv2d(3, 16, 3), torch.nn.ReLU(), torch.nn.Flatten()]
    net = torch.nn.Sequential(*layers, torch.nn.Linear(16 * 900, 10)).cuda()
    optimizer = torch.optim.SGD(net.parameters(), 0.01)
    images = torch.randn(32, 3, 32, 32, device="cuda")
    times = []
    for _ in range(steps):
        start = time.perf_counter_ns()
        optimizer.zero_grad()
        net(images).square().mean().backward()
        optimizer.step()
        times.append(time.perf_counter_ns() - start)
    torch.cuda.synchronize()
    print(statistics.median(times))


if __name__ == "__main__":
    main(int(sys.argv[1]))
