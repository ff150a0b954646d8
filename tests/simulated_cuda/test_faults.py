"""The simulated GPU refuses what a real one refuses. On a real one, these check the simulation."""

import pytest
import torch

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA, or its pretence")

FAULTS = {
    "mixed devices": lambda x: x + torch.ones(3),
    "a forgotten device": lambda x: torch.cat([x, torch.zeros(1)]),
    "NumPy without a copy": lambda x: x.numpy(),
    "a host tensor indexed from the GPU": lambda x: torch.ones(3)[x.long()],
    "a product of integers": lambda x: x.long()[None] @ x.long()[:, None],
    "a host generator": lambda x: torch.rand(3, device=x.device, generator=torch.Generator()),
    "a module left behind": lambda x: torch.nn.Linear(3, 1)(x),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_cuda_refuses(fault):
    x = torch.ones(3, device="cuda")
    with pytest.raises((RuntimeError, TypeError)):
        FAULTS[fault](x)


def test_cuda_results_and_gradients_stay_there_until_copied():
    x = torch.ones(3, device="cuda", requires_grad=True)
    (x[torch.tensor([0, 1])] * torch.tensor(2.0)).sum().backward()
    assert x.grad.device.type == "cuda"
    assert x.grad.cpu().numpy().tolist() == [2, 2, 0]
