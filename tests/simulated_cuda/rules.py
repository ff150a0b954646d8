"""Where each operation's result would live on a real GPU, and which operations would fail there."""

import torch
from torch import Tensor
from torch._C import _functorch
from torch.overrides import TorchFunctionMode
from torch.utils import _device
from torch.utils._pytree import tree_leaves

GPU = torch.device("cuda", 0)
GPU_RANDOM = torch.Generator()  # a GPU has a random stream of its own


def names(text):
    return set(text.split())


UNTOUCHED = names("""device _parse_to _has_compatible_shallow_copy_type __set__ result_type
    is_same_size __repr__ __format__ __hash__ __len__ size dim numel""")
FOLLOW_FIRST = names("""copy_ expand_as view_as reshape_as tensor_split fill_ new_full full_like
    new_tensor new_zeros new_ones new_empty view reshape expand narrow repeat""")
FACTORIES = names("""arange zeros ones empty full eye rand randn randint randperm linspace logspace
    triu_indices tril_indices""")
NO_HOST_SCALARS = names("""cat stack hstack vstack index_add index_add_ index_select gather
    scatter_add searchsorted bucketize equal allclose einsum complex polar isin""")
RANDOM = names("""rand randn randint randperm rand_like randn_like randint_like random_ uniform_
    normal_ normal bernoulli bernoulli_ multinomial exponential_ poisson dropout dropout2d
    _standard_gamma _sample_dirichlet binomial kaiming_uniform_ geometric_ gumbel_softmax""")
FLOAT_ONLY = names("""matmul __matmul__ __rmatmul__ mm bmm mv dot addmm addmm_ addmv baddbmm linear
    tensordot inner matrix_power linalg_matrix_power conv1d conv2d conv3d avg_pool2d max_pool1d
    max_pool2d""")
CPU_ONLY = names("histogram histogramdd apply_ map_")
INDEXING = names("__getitem__ __setitem__ index_put index_put_")
BACKWARD = names("backward grad")


class GpuGenerator(torch.Generator):
    device = GPU


def is_cuda(device):
    return isinstance(device, int) or str(device).startswith("cuda")


def storage_of(x):
    while _functorch.is_functorch_wrapped_tensor(x):
        x = _functorch.get_unwrapped(x)
    with torch._C._DisableFuncTorch():
        if x.layout is not torch.strided:
            x = x._values() if x.layout is torch.sparse_coo else x.detach().values()
        return x.untyped_storage()


def on_gpu(x):
    """The mark is on the storage, so that views share it."""
    return "gpu" in vars(storage_of(x))


def tensors_in(value):
    return [x for x in tree_leaves(value) if isinstance(x, Tensor)]


def marked(result, hosts=()):
    """Put a result on the GPU, unless it is a view of one of the tensors in `hosts`."""
    for storage in map(storage_of, tensors_in(result)):
        if not any(storage is storage_of(host) for host in hosts):
            storage.gpu = True
    return result


def moved(x, to_gpu, dtype=None, copy=False):
    y = x.to(dtype or x.dtype, copy=copy or on_gpu(x) != to_gpu)
    return marked(y) if to_gpu else y


def transfer(function, args, kwargs):
    """`to` and `type_as`."""
    x, options = args[0], {key: value for key, value in kwargs.items() if key != "copy"}
    device, dtype, *_ = torch._C._nn._parse_to(*args[1:], **options)
    if device is not None and device.type == "meta":
        return function(*args, **kwargs)
    if len(args) > 1 and isinstance(args[1], Tensor):
        to_gpu = on_gpu(args[1])
    else:
        to_gpu = on_gpu(x) if device is None else is_cuda(device)
    if on_gpu(x) and not to_gpu and kwargs.get("non_blocking"):
        raise RuntimeError("a non-blocking copy to the host may be read before it lands")
    return moved(x, to_gpu, dtype, kwargs.get("copy", False))


def check_indexing(name, x, index, values=None, *_):
    parts = index if isinstance(index, tuple) else (index,)
    tensors = [i for i in tensors_in(index) if i.dim() or i.dtype == torch.bool]
    if not on_gpu(x) and any(map(on_gpu, tensors)):
        raise RuntimeError("indices should be on the cpu or on the device of the indexed tensor")
    advanced = tensors or any(isinstance(i, list) or getattr(i, "ndim", 0) for i in parts)
    if advanced and isinstance(values, Tensor) and values.dim() and on_gpu(values) != on_gpu(x):
        raise RuntimeError(f"{name}: the values are on another device")


def check_mixture(name, first, hosts):
    """Only a single number may come from the host, and not to every operation."""
    in_place = name.endswith("_") and not name.endswith("__")
    in_place |= name.startswith("__i") and name != "__index__"
    if any(x.dim() for x in hosts) or name in NO_HOST_SCALARS or (in_place and not on_gpu(first)):
        raise RuntimeError(f"{name}: expected all tensors to be on one device, got cuda:0 and cpu")


def check_fused_step(parameters, *states):
    """CUDA's fused optimisers walk raw memory."""
    for group in zip(parameters, *filter(None, states), strict=True):
        layouts = {(x.dtype, x.squeeze().stride()) for x in group if x.dim()}
        if len(layouts) > 1:
            raise RuntimeError("params, grads and moments must have the same dtype and layout")


def runs_on_gpu(name, args, tensors, hosts):
    """For an operation that names no device."""
    if name in FACTORIES or (name in ("tensor", "as_tensor") and not isinstance(args[0], Tensor)):
        return False
    if name in INDEXING:
        check_indexing(name, *args)
    if name in INDEXING | FOLLOW_FIRST:
        return on_gpu(tensors[0])
    gpu = len(hosts) < len(tensors)
    if gpu and hosts and name not in BACKWARD and not name.startswith("_foreach"):
        check_mixture(name, tensors[0], hosts)
    return gpu


class SimulatedCuda(TorchFunctionMode):
    in_backward = False

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, getattr(function, "__name__", "")
        from_gpu = bool(args) and isinstance(args[0], Tensor) and on_gpu(args[0])
        if name == "__get__":
            attribute = getattr(function.__self__, "__name__", "")
            pretended = {"device": GPU, "is_cuda": True, "is_cpu": False}
            if from_gpu and attribute in pretended:
                return pretended[attribute]
            return marked(function(*args)) if from_gpu and attribute == "grad" else function(*args)
        if name == "_parse_to" and from_gpu:  # as in module.to(tensor)
            return (GPU, *function(*args, **kwargs)[1:])
        if name in UNTOUCHED:
            return function(*args, **kwargs)
        if name in ("cpu", "cuda"):
            return moved(args[0], name == "cuda")
        if name in ("to", "type_as"):
            return transfer(function, args, kwargs)
        if name in ("numpy", "__array__", "__dlpack__") and from_gpu:
            if not kwargs.get("force"):
                raise TypeError("can't convert cuda:0 device type tensor to numpy")
            return function(args[0].clone(), *args[1:], **kwargs)
        if name == "_pack_padded_sequence" and from_gpu:  # lengths stay on the host
            if on_gpu(args[1]):
                raise RuntimeError("'lengths' argument should be a 1D CPU int64 tensor")
            data, sizes = function(*args)
            return marked(data), sizes
        if name.startswith("_fused_") and on_gpu(args[0][0]):
            check_fused_step(*args[:4])
        return self.compute(function, name, args, kwargs)

    def compute(self, function, name, args, kwargs):
        tensors = tensors_in((args, kwargs))
        hosts = [x for x in tensors if not on_gpu(x)]
        device = kwargs.get("device")
        if device is None and function in _device._device_constructors():
            device = _device.CURRENT_DEVICE  # inside `with torch.device(...)`
        gpu = runs_on_gpu(name, args, tensors, hosts) if device is None else is_cuda(device)
        if device is not None and gpu:
            kwargs = kwargs | {"device": "cpu"}
        if name in ("as_tensor", "asarray") and gpu != (len(hosts) < len(tensors)):
            return moved(function(*args, **kwargs), gpu, copy=True)
        generator = kwargs.get("generator")
        if generator is not None and isinstance(generator, GpuGenerator) != gpu:
            raise RuntimeError(f"{name}: the generator is on another device")
        if not gpu:
            return function(*args, **kwargs)
        integers = tensors and not (tensors[0].is_floating_point() or tensors[0].is_complex())
        if name in CPU_ONLY or (name in FLOAT_ONLY and integers):
            raise NotImplementedError(f"{name} has no CUDA kernel for {tensors[0].dtype}")
        host_state = torch.get_rng_state() if name in RANDOM and generator is None else None
        if host_state is not None:
            torch.set_rng_state(GPU_RANDOM.get_state())
        outer, self.in_backward = self.in_backward, self.in_backward or name in BACKWARD
        try:
            return marked(function(*args, **kwargs), hosts)
        finally:
            self.in_backward = outer
            if host_state is not None:
                GPU_RANDOM.set_state(torch.get_rng_state())
                torch.set_rng_state(host_state)
