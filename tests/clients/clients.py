"""Real clients, used as their own docs say. Each prints `ok`. usage: clients.py NAME"""

import sys

import numpy

DATA = numpy.arange(1024, dtype="float32")


def bindings():
    from cuda.bindings import driver

    def ok(result):
        assert result[0] == driver.CUresult.CUDA_SUCCESS, result
        return result[1] if len(result) > 1 else None

    ok(driver.cuInit(0))
    context = ok(driver.cuCtxCreate(None, 0, ok(driver.cuDeviceGet(0))))
    memory, stream = ok(driver.cuMemAlloc(DATA.nbytes)), ok(driver.cuStreamCreate(0))
    back = numpy.zeros_like(DATA)
    ok(driver.cuMemcpyHtoDAsync(memory, DATA, DATA.nbytes, stream))
    ok(driver.cuMemcpyDtoHAsync(back, memory, DATA.nbytes, stream))
    ok(driver.cuStreamSynchronize(stream))
    ok(driver.cuStreamDestroy(stream))
    ok(driver.cuMemFree(memory))
    ok(driver.cuCtxDestroy(context))
    return back


def core():
    from cuda.core import Device, LegacyPinnedMemoryResource

    device = Device()
    device.set_current()
    assert device.properties.warp_size == 32 and device.arch == "90"
    first, second = device.create_stream(), device.create_stream()
    pinned = [LegacyPinnedMemoryResource().allocate(DATA.nbytes) for _ in range(2)]
    source, target = (numpy.from_dlpack(it).view("float32") for it in pinned)
    source[:] = DATA
    memory = device.allocate(DATA.nbytes, stream=first)
    memory.copy_from(pinned[0], stream=first)
    second.wait(first.record())
    builder = second.create_graph_builder().begin_building()
    memory.copy_to(pinned[1], stream=builder.stream)
    builder.end_building().complete().launch(second)
    second.sync()
    memory.close(second)
    return target.copy()


def numba():
    from numba import cuda

    stream, host = cuda.stream(), cuda.pinned_array(DATA.shape, DATA.dtype)
    first = cuda.to_device(DATA, stream=stream)
    second = cuda.device_array_like(first, stream=stream)
    second.copy_to_device(first, stream=stream)
    second.copy_to_host(host, stream=stream)
    stream.synchronize()
    managed = cuda.managed_array(DATA.shape, DATA.dtype)
    managed[:] = host
    return cuda.to_device(numpy.array(managed)).copy_to_host()


def tvm():
    import tvm

    device = tvm.cuda(0)
    assert device.exist and device.compute_version == "9.0"
    stream = device.create_raw_stream()
    device.set_raw_stream(stream)
    global kept
    kept = tvm.runtime.tensor(DATA, device)
    back = kept.copyto(device).numpy()
    device.sync(stream)
    device.set_raw_stream(0)
    device.free_raw_stream(stream)
    return back


assert (globals()[sys.argv[1]]() == DATA).all()
print("ok")
