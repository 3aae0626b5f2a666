"""Programs in each framework. Each prints a result that repeats. usage: frameworks.py NAME"""

import sys


def torch_training():
    import torch

    torch.manual_seed(0)
    torch.backends.cudnn.deterministic = True
    layers = [torch.nn.Conv2d(3, 16, 3), torch.nn.BatchNorm2d(16), torch.nn.ReLU(), torch.nn.Flatten()]
    net = torch.nn.Sequential(*layers, torch.nn.Linear(16 * 900, 10)).cuda()
    optimizer = torch.optim.Adam(net.parameters(), 1e-4)
    data = torch.utils.data.TensorDataset(torch.randn(256, 3, 32, 32), torch.randint(10, (256,)))
    loader = torch.utils.data.DataLoader(data, 32, num_workers=2, pin_memory=True)
    for _ in range(2):
        for images, labels in loader:
            optimizer.zero_grad()
            output = net(images.cuda(non_blocking=True))
            loss = torch.nn.functional.cross_entropy(output, labels.cuda(non_blocking=True))
            loss.backward()
            optimizer.step()
    recurrent = torch.nn.LSTM(32, 32, 2).cuda()
    recurrent(torch.randn(8, 4, 32, device="cuda"))[0].sum().backward()
    return loss.item()


def torch_streams_and_graphs():
    import torch

    torch.manual_seed(0)
    x = torch.randn(256, 256, device="cuda")
    streams, total = [torch.cuda.Stream() for _ in range(4)], torch.zeros((), device="cuda")
    for step in range(40):
        stream = streams[step % 4]
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            y = (x @ torch.ones(256, 256).pin_memory().cuda(non_blocking=True)).clone()
        torch.cuda.current_stream().wait_stream(stream)
        y.record_stream(torch.cuda.current_stream())
        total += y.mean()
        if step % 16 == 0:
            torch.cuda.empty_cache()
    for _ in range(2):
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            total += torch.tanh(x @ x).mean()
        for _ in range(5):
            graph.replay()
    total += torch.fft.fft(x).abs().mean() + torch.linalg.svdvals(x)[0]
    torch.backends.cuda.cufft_plan_cache.clear()  # see torch_fft_plan_kept
    return total.item()


def torch_fft_plan_kept():
    """Not correct: PyTorch keeps the plan in a static, which dies after the driver."""
    import torch

    return torch.fft.fft(torch.ones(256, 256, device="cuda")).abs().mean().item()


def cupy_streams():
    import cupy

    x, total = cupy.arange(65536, dtype="f").reshape(256, 256) / 65536, 0.0
    cupy.cuda.Device().synchronize()
    cupy.cuda.set_allocator(cupy.cuda.MemoryAsyncPool().malloc)
    for _ in range(10):
        with cupy.cuda.Stream(non_blocking=True) as stream:
            total += float(cupy.sort((x @ x).ravel()).sum() + cupy.abs(cupy.fft.fft(x)).sum())
            stream.launch_host_func(lambda _: None, None)
            stream.synchronize()
    return total


def jax_training():
    import jax
    import jax.numpy as jnp

    def loss(kernel, images):
        return jnp.tanh(jax.lax.conv(images, kernel, (1, 1), "SAME")).sum() + (kernel[0, 0] @ kernel[0, 1]).sum()

    step = jax.jit(lambda kernel, images: kernel - 1e-4 * jax.grad(loss)(kernel, images))
    kernel = jax.random.normal(jax.random.key(0), (8, 3, 3, 3))
    for _ in range(20):
        kernel = step(kernel, jnp.ones((4, 3, 16, 16)))
    return float(kernel.sum())


def triton_kernel():
    global tl
    import torch
    import triton
    import triton.language as tl

    @triton.jit
    def double(source, target, BLOCK: tl.constexpr):
        offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(target + offsets, 2 * tl.load(source + offsets))

    source = torch.arange(4096.0, device="cuda")
    target = torch.empty_like(source)
    double[(32,)](source, target, BLOCK=128)
    return target.sum().item()


def numba_kernel():
    global cuda
    import numpy

    numpy.row_stack = numpy.vstack  # numba-cuda still wants this name, which NumPy 2.5 removed
    from numba import cuda

    @cuda.jit
    def increment(values):
        values[cuda.grid(1)] += 1

    total = 0.0
    for _ in range(30):
        stream, host = cuda.stream(), cuda.pinned_array(1024)
        host[:] = numpy.arange(1024)
        values = cuda.to_device(host, stream=stream)
        increment[8, 128, stream](values)
        values.copy_to_host(host, stream=stream)
        stream.synchronize()
        total += host.sum()
    return total


if __name__ == "__main__":
    print(f"{globals()[sys.argv[1]]():.5g}")
