import math

import numpy as np
import pytest
import torch

from fairopt.methods.nn.softplus import softplus
from fairopt.search.runner import Runner
from tests.people import config_of, dataset_of, people

FRAME = people(3000, shares=(0.7, 0.3))


def method_for(frame=FRAME, network=None, **settings):
    settings["network"] = {"precision": "float64", "epochs": 2, "hidden": [8, 4]} | (network or {})
    return Runner(dataset_of(frame, **settings), config_of(**settings), "mlp").method


def g(value):
    return math.log1p(math.exp(value)) / math.log(2)


def loss_row_by_row(logits, train, terms, on_probability):
    """`terms` pairs each λ with the labels that its penalty covers."""
    rows = list(zip(logits, train.labels, train.group_ids[:, 0], train.weights, strict=True))
    total = 0.0
    shares = {
        (group, covered): sum(w for _, y, a, w in rows if a == group and y in covered) / len(rows)
        for group in (0, 1)
        for _, covered in terms
    }
    for f, label, group, weight in rows:
        probability = 1 / (1 + math.exp(-f))
        loss = -math.log(probability if label else 1 - probability)
        for strength, covered in terms:
            if label not in covered:
                continue
            if on_probability:
                pushed = strength * g(probability if group == 0 else -probability)
            else:
                is_down = (group == 0) == (strength > 0)
                pushed = abs(strength) * g(f if is_down else -f)
            loss += pushed / shares[group, covered]
        total += weight * loss
    return total / len(rows)


@pytest.mark.parametrize("penalty_on", ["logit", "probability"])
@pytest.mark.parametrize(
    ("settings", "parameters", "terms"),
    [
        ({"gaps": ["dp"]}, {"lambda_dp": 0.0}, []),
        ({"gaps": ["dp"]}, {"lambda_dp": 0.3}, [(0.3, (0, 1))]),
        ({"gaps": ["eo"]}, {"lambda_eo": -0.2}, [(-0.2, (1,))]),
        ({"gaps": ["eo"], "favourable": "no"}, {"lambda_eo": 0.2}, [(0.2, (0,))]),
        ({"gaps": ["eodds"]}, {"lambda_tpr": 0.1, "lambda_fpr": -0.4}, [(0.1, (1,)), (-0.4, (0,))]),
        (
            {"gaps": ["dp", "eo"]},
            {"lambda_dp": -0.5, "lambda_eo": 0.2},
            [(-0.5, (0, 1)), (0.2, (1,))],
        ),
    ],
)
def test_the_loss_is_the_formula_written_out_row_by_row(settings, parameters, terms, penalty_on):
    weighted = FRAME.assign(w=np.random.default_rng(1).uniform(0.2, 3, len(FRAME)))
    method = method_for(
        weighted, {"penalty_on": penalty_on, "base": "none"}, weight="w", **settings
    )
    train = method.task.train
    logits = torch.randn(
        1, len(train), dtype=torch.float64, generator=torch.Generator().manual_seed(0)
    )
    loss = (
        method.stack([parameters])
        .double()
        .outcome_loss(logits, method.batches[torch.arange(len(train))])
    )
    expected = loss_row_by_row(logits[0].tolist(), train, terms, penalty_on == "probability")
    assert loss.item() == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize(
    ("frame", "settings", "name"),
    [
        (FRAME, {}, "lambda_dp"),
        (FRAME, {"decision_rate": 0.3}, "lambda_dp"),
        (people(3000, groups="abc"), {}, "target_dp"),
    ],
)
def test_a_member_of_a_stack_ends_where_it_does_alone(frame, settings, name):
    method = method_for(frame, **settings)
    stacked, alone = method.stack([{name: v} for v in (0.0, 0.1, 0.4)]), method.stack([{name: 0.1}])
    stacked.fit()
    alone.fit()
    for together, single in zip(stacked.parameters(), alone.parameters(), strict=True):
        torch.testing.assert_close(together[1], single[0], rtol=0, atol=1e-9)
    assert not torch.allclose(next(stacked.parameters())[1], next(stacked.parameters())[2])


def test_a_member_that_diverges_fails_alone():
    runner = Runner(dataset_of(FRAME), config_of(), "mlp")
    first = {axis.name: axis.unpenalised for axis in runner.method.space()}
    healthy = runner.run([first | {"lambda_dp": v} for v in (0.0, 0.2, 0.1)])
    hit = runner.run([first | {"lambda_dp": v} for v in (0.0, np.nan, 0.1)])
    assert np.isnan(hit[1].counts).all()
    for member in (0, 2):
        np.testing.assert_array_equal(hit[member].counts, healthy[member].counts)


def test_softplus_has_torch_s_values_and_slopes():
    values = torch.tensor([-200.0, -20, -1e-3, 0, 0.5, 20, 200], requires_grad=True)
    ours, theirs = softplus(values), torch.nn.functional.softplus(values)
    torch.testing.assert_close(ours, theirs, rtol=1e-6, atol=1e-7)
    slopes = (torch.autograd.grad(one.sum(), values) for one in (ours, theirs))
    torch.testing.assert_close(*slopes, rtol=1e-6, atol=0)
