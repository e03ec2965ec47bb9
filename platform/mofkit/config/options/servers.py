"""The options of the commands that run until they are interrupted."""

from dataclasses import dataclass
from typing import Annotated

from mofkit.config.options.base import Options, number


@dataclass(kw_only=True)
class Cluster(Options):
    """Run a local Ray cluster until interrupted. `ray job submit` and the other commands can use it."""

    cpus: Annotated[int | None, number("The number of CPUs to use. Default: all.")] = None
    port: Annotated[int, number("The port of Ray's control store.")] = 6379
    dashboard_port: Annotated[int, number("The port of the dashboard and job server.")] = 8265


@dataclass(kw_only=True)
class Ui(Options):
    """Serve the MLflow and Optuna dashboards for this project."""

    port: Annotated[int, number("MLflow's port.")] = 5050
    sweep_port: Annotated[int, number("The port of the sweep dashboard.")] = 8080
