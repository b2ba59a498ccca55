import numpy as np
import pytest

from fairopt.methods.trees import guess_groups
from fairopt.search.runner import Runner
from tests.people import config_of, dataset_of, people


@pytest.mark.parametrize("names", ["ab", "abc"])
def test_a_numeric_code_that_tells_the_group_is_found(names):
    frame = people(groups=names)
    turn = np.random.default_rng(1).integers(6, size=len(frame))
    frame["course"] = 100 + len(names) * turn + frame.group.map(names.index)
    dataset = dataset_of(frame, numeric=["course"], keep=["course"])
    position = [column.name for column in dataset.encoder.columns].index("course")
    assert dataset.encoder.knots[position] == sorted(set(frame.course))
    task = Runner(dataset, config_of(), "mlp", "accuracy").method.task
    rows = task.train
    chances = guess_groups(task, rows).reshape(len(rows), -1, 2)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert chances[np.arange(len(rows)), rows.slots[:, 0], rows.labels].mean() > 0.9
