"""A pretend GPU for machines that have none: `pytest -p tests.simulated_cuda.plugin -k cuda`.

Values stay on the CPU, and a mark says that a tensor is "on the GPU". Mixing devices, reading
without a copy, and kernels that CUDA lacks then raise as they would there. It says nothing about
CUDA's speed, memory or rounding.
"""

import os

import pytest

os.environ["PYTORCH_JIT"] = "0"  # TorchScript, which geoopt uses, would bypass the simulation


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests():
    """Make torch believe in one GPU, for the rest of the process."""
    import torch
    import torch_geometric  # noqa: F401  (with torch's compiler, it must load before the pretence)

    from tests.simulated_cuda.rules import GPU_RANDOM, GpuGenerator, SimulatedCuda, is_cuda, marked

    cuda, mode, host_generator = torch.cuda, SimulatedCuda(), torch.Generator
    cuda.is_available, cuda.device_count, cuda.current_device = lambda: True, lambda: 1, lambda: 0
    cuda.synchronize, cuda.is_current_stream_capturing = lambda *_: None, lambda: False
    cuda.manual_seed = cuda.manual_seed_all = lambda seed: GPU_RANDOM.manual_seed(seed + 1_000_003)
    cuda.get_rng_state = lambda *_: GPU_RANDOM.get_state()
    cuda.set_rng_state = lambda state, *_: GPU_RANDOM.set_state(state)

    # In a CUDA build of torch, these two would ask the driver.
    torch.optim.Optimizer._accelerator_graph_capture_health_check = lambda _: None
    torch.backends.cudnn.is_acceptable = lambda _: False

    def saved_from(storage):
        return "cuda:0" if "gpu" in vars(storage) else None

    def loaded_to(storage, location):
        if is_cuda(location):
            storage.gpu = True
            return storage

    torch.serialization.register_package(0, saved_from, loaded_to)

    class EitherGenerator(type(host_generator)):
        def __call__(cls, device="cpu"):
            return GpuGenerator() if is_cuda(device) else host_generator()

        def __instancecheck__(cls, value):
            return isinstance(value, host_generator)

    torch.Generator = EitherGenerator("Generator", (host_generator,), {})

    def simulated(backward):
        """autograd calls a custom backward outside the mode, and with unmarked gradients."""

        def wrapped(node, *gradients):
            if not mode.in_backward:
                return backward(node, *gradients)
            with torch._C.DisableTorchFunction():
                marked(gradients)
            with mode:
                return backward(node, *gradients)

        return wrapped

    node = torch.autograd.function.BackwardCFunction
    for method in {"apply", "apply_boxed"} & set(dir(node)):
        setattr(node, method, simulated(getattr(node, method)))
    mode.__enter__()
