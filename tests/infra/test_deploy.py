import importlib.metadata
import shlex

import yaml
from ray.autoscaler._private.util import fillout_defaults, validate_config

from hpo.cli import build_parser
from tests.support import REPOSITORY

DEPLOY = REPOSITORY / "infra/deploy"


def test_the_aws_file_fits_rays_schema():
    config = yaml.safe_load((DEPLOY / "ray-aws.yaml").read_text())
    validate_config(fillout_defaults(config))
    assert config["available_node_types"]["gpu"]["resources"]["GPU"] == 1


def test_the_ray_job_runs_a_real_command_on_the_tested_ray():
    spec = yaml.safe_load((DEPLOY / "rayjob.yaml").read_text())["spec"]
    assert (
        build_parser().parse_args(shlex.split(spec["entrypoint"])[3:]).storage.startswith("s3://")
    )
    assert spec["rayClusterSpec"]["rayVersion"] == importlib.metadata.version("ray")
