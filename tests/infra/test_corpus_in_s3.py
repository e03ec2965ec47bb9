"""A corpus on a real S3 server."""

import sys

from benchmarks.rigs.running import ROOT, run
from benchmarks.rigs.stores import BUCKET, Stores

INTERRUPTED = f"""
from tests.platform.test_corpus_safety import stop_at_each_step
from tests.platform.test_update import stop_each_update
stop_at_each_step("s3://{BUCKET}/corpus", stride=3)
stop_each_update("s3://{BUCKET}/updated", stride=4)
"""


def test_an_interrupted_overwrite_or_update_leaves_the_old_corpus_or_the_new(tmp_path):
    with Stores(tmp_path) as stores:
        stores.start_s3()
        without_ray = {
            key: value for key, value in stores.environment("ray-head").items() if key != "RAY_ADDRESS"
        }
        run(sys.executable, "-c", INTERRUPTED, env=without_ray, cwd=ROOT)
