"""What can be checked without a Docker engine or a Kubernetes cluster."""

import configparser
import re
import shlex
import warnings
from importlib import metadata

import dockerfile
import kubernetes_validate
import pytest
import typer
import yaml

from benchmarks.rigs.recipes import INFRA, compose_config, compose_services, new_secrets, program
from benchmarks.rigs.running import ROOT, run
from mofkit.cli import application

SECRET = re.compile("PASSWORD|SECRET|TOKEN|KEY")
KUBERNETES = "1.33"


@pytest.fixture(scope="module")
def secrets():
    return new_secrets()


@pytest.fixture(scope="module")
def services(secrets):
    return compose_services(secrets)


@pytest.fixture(scope="module")
def image():
    """The arguments of the Dockerfile's instructions, read by Docker's own parser."""
    steps = dockerfile.parse_file(str(INFRA / "Dockerfile"))
    assert {step.cmd.lower() for step in steps} <= set(dockerfile.all_cmds())
    return lambda name: [step.value for step in steps if step.cmd == name]


@pytest.fixture(scope="module")
def ray_start():
    with warnings.catch_warnings(action="ignore"):
        from ray.scripts.scripts import start
    return start


@pytest.fixture(scope="module")
def manifests():
    return {one["kind"]: one for one in yaml.safe_load_all((INFRA / "rayjob.yaml").read_text())}


@pytest.fixture(scope="module")
def groups(manifests):
    cluster = manifests["RayJob"]["spec"]["rayClusterSpec"]
    return [cluster["headGroupSpec"], *cluster["workerGroupSpecs"]]


def test_shell_scripts_pass_shellcheck(image):
    run(program("shellcheck"), INFRA / "slurm.sbatch", *INFRA.glob("*.sh"), ROOT / ".ci/tools")
    run(program("shellcheck"), "--shell=sh", "-", input="\n".join(line for [line] in image("RUN")))


def test_image_is_sent_just_what_it_copies(image):
    sources = {source for words in image("COPY") for source in words[:-1]}
    assert all((ROOT / source).exists() for source in sources)
    rules = [line for line in (INFRA / "Dockerfile.dockerignore").read_text().splitlines() if line[0] != "#"]
    assert rules[0] == "*"
    assert {rule[1:] for rule in rules if rule.startswith("!")} == sources


def test_image_is_unprivileged_authenticated_and_silent(image):
    [words] = image("ENV")
    variables = dict(zip(words[::2], words[1::2], strict=True))
    assert image("USER") == [("1000",)]
    assert variables["RAY_AUTH_MODE"] == "token"
    assert (variables["RAY_USAGE_STATS_ENABLED"], variables["RAY_USAGE_STATS_REPORT_URL"]) == (
        "0",
        "disabled",
    )
    assert variables["MLFLOW_DISABLE_TELEMETRY"] == variables["AWS_EC2_METADATA_DISABLED"] == "true"
    assert any(f"> {variables['HOME']}/ray_bootstrap_config.yaml" in line for [line] in image("RUN"))
    assert not any(map(SECRET.search, variables))


def test_secrets_are_new_private_and_never_replaced(secrets, tmp_path):
    assert len({*secrets.values(), *new_secrets().values()}) == 2 * len(secrets)
    run(INFRA / "new-secrets.sh", file := tmp_path / ".env")
    first = file.read_text()
    assert file.stat().st_mode & 0o777 == 0o600
    assert run(INFRA / "new-secrets.sh", file, check=False).returncode
    assert file.read_text() == first


def test_compose_has_no_default_for_any_secret(secrets):
    for name in secrets:
        refusal = compose_config(secrets | {name: ""}, check=False)
        assert refusal.returncode and name in refusal.stderr


def test_compose_keeps_secrets_in_variables_of_their_own(secrets, services):
    for service in services.values():
        for name, text in service["environment"].items():
            assert (text in secrets.values()) == bool(SECRET.search(name)), name
            assert not re.search("://[^/]*:[^/]*@", text), name
        assert not any(secret in str(service["command"]) for secret in secrets.values())


def test_compose_publishes_only_on_loopback(services):
    assert {port["host_ip"] for one in services.values() for port in one.get("ports", [])} == {"127.0.0.1"}
    assert not any("network_mode" in service for service in services.values())


def test_compose_protects_ray_and_mlflow(secrets, services, ray_start):
    for node in (services["ray-head"], services["ray-worker"]):
        ray_start.make_context("start", node["command"][2:])
        assert node["environment"]["RAY_AUTH_MODE"] == "token"
        assert node["environment"]["RAY_AUTH_TOKEN"] == secrets["RAY_AUTH_TOKEN"]
    assert "--app-name=basic-auth" in services["mlflow"]["command"]
    settings = configparser.ConfigParser()
    settings.read(INFRA / "mlflow-auth.ini")
    assert settings["mlflow"]["default_permission"] == "NO_PERMISSIONS"
    assert "admin_password" not in settings["mlflow"]
    assert "-master.telemetry=false" in services["s3"]["command"]


def test_pods_and_settings_fit_the_kubernetes_schema(manifests, groups, ray_start):
    kubernetes_validate.validate(manifests["ConfigMap"], KUBERNETES, strict=True)
    for group in groups:
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "ray"}} | group["template"]
        kubernetes_validate.validate(pod, KUBERNETES, strict=True)
        ray_start.make_context("start", [f"--{key}={text}" for key, text in group["rayStartParams"].items()])
    pod["spec"] = pod["spec"] | {"toleration": []}
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(pod, KUBERNETES, strict=True)


def test_ray_job_runs_a_real_command_on_its_gpus(manifests, groups):
    _, script, *arguments = shlex.split(manifests["RayJob"]["spec"]["entrypoint"])
    script = ROOT / script.removeprefix("/opt/mofkit/")
    assert script.is_file()
    options = typer.main.get_command(application()).commands[script.stem].make_context("", arguments).params
    [worker] = groups[1]["template"]["spec"]["containers"]
    assert options["workers"] == groups[1]["replicas"] * worker["resources"]["limits"]["nvidia.com/gpu"]


def test_ray_job_has_a_token_and_holds_no_secret(manifests, groups):
    cluster = manifests["RayJob"]["spec"]["rayClusterSpec"]
    assert cluster["authOptions"] == {"mode": "token"}
    assert cluster["rayVersion"] == metadata.version("ray")
    assert not any(map(SECRET.search, manifests["ConfigMap"]["data"]))
    head, worker = (group["template"]["spec"]["containers"][0]["env"] for group in groups)
    assert all("secretKeyRef" in variable["valueFrom"] for variable in head + worker)
    assert "MLFLOW_TRACKING_PASSWORD" in {variable["name"] for variable in head}
