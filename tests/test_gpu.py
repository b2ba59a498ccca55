"""What only a real GPU shows. Where there is one, most other tests train on it too."""

import pytest
import torch
from torch import nn

from fairopt import FairSearch
from tests.people import people

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no GPU.")


def records(method, device):
    search = FairSearch(method=method, sensitive="group", n_trials=2, device=device)
    return search.fit(people(1000), "approved").study_.records()


class Network(nn.Module):
    def __init__(self, features):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(features, 8), nn.Dropout(0.2), nn.Linear(8, 1))

    def forward(self, x):
        return self.layers(x)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_module_neither_reads_nor_resets_the_user_s_random_numbers(device):
    found = []
    for seed in (1, 2):
        torch.manual_seed(seed)
        before = torch.cuda.get_rng_state()
        found.append(records(Network, device))
        assert torch.equal(torch.cuda.get_rng_state(), before)
    assert found[0] == found[1]


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_module_may_be_on_the_gpu_already(device):
    module = nn.Sequential(nn.LazyLinear(8), nn.ReLU(), nn.Linear(8, 1))
    expected = records(module, device)
    assert records(module.cuda(), device) == expected
    assert module[-1].weight.is_cuda
