import sys

from commands import run

from infra.servers import ROOT

# In a process of its own, because Ray reads its token and address only once.
SCRIPT = """
import sys
from unittest import mock
import numpy as np
from forgery_ray import cluster
from forgery_ray.training import ray_feed
from forgery_ray.training.batches import feed_in_process, training_steps
from forgery_ray.training.examples import Example, inspect
from forgery_ray.training.recipe import changed_recipe

recipe = changed_recipe([{"batch_size": 3, "preprocessing": {"size": 64}}], "copy_move", "")
examples = [Example(uri, n % 2 == 0) for n, uri in enumerate(sys.argv[1:])]
steps, with_missing = training_steps(examples, recipe, 0, 0, 1), [*examples, Example("/nowhere.jpg", True)]
expected = list(feed_in_process(recipe, steps)), inspect([each.uri for each in with_missing])

spy = ray_feed._map_on_cluster = mock.Mock(wraps=ray_feed._map_on_cluster)
with cluster.connected():
    loader = ray_feed.Loader(seconds_here=1e-9)
    np.testing.assert_equal((list(loader.feed(recipe, steps)), list(loader.inspect(with_missing))), expected)
    print(len(steps), *(len(call.args[1]) for call in spy.call_args_list))
"""


def test_ray_data_takes_over_with_the_same_batches_in_the_same_order(head, dataset):
    images = sorted(dataset.parent.glob("images/authentic/*"))
    done = run([sys.executable, "-c", SCRIPT, *images], head.variables, cwd=ROOT)
    assert done.stdout.split()[-3:] == ["6", "5", "1"], done.stderr
