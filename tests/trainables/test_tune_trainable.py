import json
import math
import re
import sys

import numpy as np
import pytest

import hpo
from tests.support import REPOSITORY, Process, study_file

ON_LOOPBACK = """
import sys
from infra.environment import configure_libraries
configure_libraries()
from infra.deploy import cluster
with cluster.connected():
    exec(sys.argv[1])
"""
CHECKS = """
import json
from pathlib import Path
from PIL import Image

class PausesOnce(tune.schedulers.FIFOScheduler):
    def on_trial_result(self, tune_controller, trial, result):
        return self.PAUSE if result["epoch"] == 1 else self.CONTINUE

class FailsOnce(trainable):
    def step(self):
        if self.iteration == 2 and not (marker := Path(%r)).exists():
            marker.touch()
            raise RuntimeError("planted")
        return super().step()

again = tune.Tuner(
    FailsOnce,
    param_space=best.config,
    tune_config=tune.TuneConfig(scheduler=PausesOnce(), reuse_actors=True),
    run_config=tune.RunConfig(failure_config=tune.FailureConfig(max_failures=1)),
).fit()[0]
found = {
    "errors": len(results.errors) + bool(again.error),
    "curves": [list(result.metrics_dataframe["fid"]) for result in results],
    "best": dict(zip(best.metrics_dataframe["epoch"], best.metrics_dataframe["fid"])),
    "again": dict(zip(again.metrics_dataframe["epoch"], again.metrics_dataframe["fid"])),
    "size": translator.translate(Image.new("RGB", (40, 50))).size,
}
Path("found.json").write_text(json.dumps(found))
"""


def test_the_documented_example_runs_and_survives_a_pause_and_a_failure(faces, tmp_path):
    example = re.search(r"```python\n(.*?)```", (REPOSITORY / "docs/ray-tune.md").read_text(), re.S)
    tiny = f'"{study_file(tmp_path)}", data="{faces}"'
    script = example[1].replace('"quick", data="demo"', tiny) + CHECKS % str(tmp_path / "failed")
    env = {"PYTHONPATH": str(REPOSITORY), "HOME": str(tmp_path)}
    Process([sys.executable, "-c", ON_LOOPBACK, script], tmp_path, env).finish()
    found = json.loads((tmp_path / "found.json").read_text())
    assert (found["errors"], found["size"], (tmp_path / "failed").exists()) == (0, [40, 50], True)
    assert {len(curve) for curve in found["curves"]} <= {2, 4}
    assert len({curve[0] for curve in found["curves"]}) == 4
    assert list(found["again"]) == ["1", "2", "3", "4"]
    assert found["best"].items() <= found["again"].items()


@pytest.fixture(scope="module")
def trainable(faces, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tune")
    path = study_file(folder, score_every=3)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ray.tune.trainable.trainable.DEFAULT_STORAGE_PATH", str(folder))
        yield hpo.trainable(path, data=faces, storage=folder / "studies")


def test_every_result_has_numbers_and_the_last_is_at_the_studys_epochs(trainable, tmp_path):
    config = {"alpha": np.float32(2), "eca": np.False_, "pool_size": np.int64(3)}
    trial = trainable(dict(config))
    first = trial.train()
    trial.save(str(tmp_path))
    last = trial.train()
    assert [(result["epoch"], result["done"]) for result in (first, last)] == [
        (3, False),
        (4, True),
    ]
    assert all(isinstance(last[key], float) for key in ("fid", "best_fid", "cycle", "generator"))
    restored = trainable(dict(config))
    restored.restore(str(tmp_path))
    again = restored.train()
    assert (again["fid"], again["best_fid"]) == (last["fid"], min(first["fid"], last["fid"]))


def test_bad_configs_are_named_and_a_diverged_trial_ends_with_the_worst_score(trainable):
    for config, message in ({"alhpa": 1}, "config.alhpa.*alpha"), ({"epochs": 9}, "config.epochs"):
        with pytest.raises(hpo.InputError, match=message):
            trainable(config).train()
    result = trainable({"alpha": 1e39}).train()
    assert (result["fid"], result["done"], result["diverged"]) == (math.inf, True, True)
