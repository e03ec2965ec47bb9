"""The recipes in infra/, as their own tools read them."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from benchmarks.rigs.running import ROOT, run

INFRA = ROOT / "infra"
# Debian keeps daemons off a user's PATH.
SEARCHED = [os.environ["PATH"], "/usr/sbin", *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]


def program(name):
    return shutil.which(name, path=os.pathsep.join(SEARCHED)) or pytest.skip(f"no {name}; run .ci/tools")


def new_secrets():
    with tempfile.TemporaryDirectory() as folder:
        run(INFRA / "new-secrets.sh", file := Path(folder) / ".env")
        return dict(line.split("=") for line in file.read_text().split())


def compose_config(secrets, check=True):
    command = (program("docker-compose"), "--file", INFRA / "compose.yaml", "--env-file", os.devnull)
    return run(*command, "config", "--format=json", env={"PATH": os.environ["PATH"]} | secrets, check=check)


def compose_services(secrets):
    return json.loads(compose_config(secrets).stdout)["services"]
