#!/bin/bash
# Runs one mofkit command on a Ray cluster that spans the allocation; see docs/deploy.md.
# From your project's folder, with mofkit's environment active:
#   sbatch --nodes=2 --gpus-per-node=4 infra/slurm.sbatch pretrain --corpus corpus --name twins
#SBATCH --job-name=mofkit
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --time=12:00:00
#SBATCH --signal=B:TERM@120
#SBATCH --requeue
#SBATCH --no-kill
#SBATCH --open-mode=append
set -euo pipefail

fail() {
    echo "mofkit: $1" >&2
    exit 1
}
command -v mofkit >/dev/null || fail "activate the environment that holds mofkit before sbatch"
(($#)) || fail "give a command after the script's name, such as: pretrain --corpus CORPUS --name NAME"

export RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled
export MLFLOW_DISABLE_TELEMETRY=true
export RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S=0 # Or Ray holds the allocation for 30 s after the command.
if [[ ${AWS_ENDPOINT_URL:-} ]]; then
    export AWS_EC2_METADATA_DISABLED=${AWS_EC2_METADATA_DISABLED:-true}
fi
# The token lives for this job, and only in its processes' environment.
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
# On each node's own disk.
RAY_TMPDIR=$(mktemp --dry-run "${RAY_TMPDIR:-/tmp}/mofkit-XXXXXX")
export RAY_AUTH_TOKEN RAY_TMPDIR

mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
others=$((${#nodes[@]} - 1))
on_others=(srun --exclude="$SLURMD_NODENAME" --cpus-per-task="$SLURM_CPUS_PER_TASK" --export=ALL)
if ((others)); then
    # Another node looks it up, since a machine may know its own name as a loopback address.
    name=$(sinfo --noheader --Node --nodes="$SLURMD_NODENAME" --format=%o | sed -n 1p)
    head=$("${on_others[@]}" --nodes=1 --ntasks=1 getent ahostsv4 "$name" | awk 'NR == 1 {print $1}')
else
    head=127.0.0.1
    export RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 # Or Ray takes the local network's address instead.
fi
port=$(python -c 'from mofkit.runtime.distributed.local import free_port; print(free_port())')

# shellcheck disable=SC2016
start_node=(bash -c '
    set -e
    mkdir -p -m 700 "$RAY_TMPDIR"
    RAY_TMPDIR=$(python -c "from mofkit.runtime.distributed.local import ray_tmpdir; print(ray_tmpdir())")
    # With this HOME, Ray asks no cloud metadata address where it runs.
    HOME=$(python -c "from mofkit.runtime.distributed.local import ray_home; print(ray_home())")
    # Ray would take the memory and the GPUs of the whole machine.
    allowed=$(python -c "from mofkit.runtime.distributed import allowance; print(*allowance.ray_start_options())")
    exec ray start --block --disable-usage-stats $allowed \
        --min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0 "$@" >/dev/null
' ray-node)

started=()
trap 'kill "${started[@]}" 2>/dev/null || true; wait' EXIT
"${start_node[@]}" --head --node-ip-address="$head" --port="$port" --include-dashboard=false --no-monitor &
started+=($!)
until [[ -s $RAY_TMPDIR/ray/ray_current_cluster ]]; do
    kill -0 "${started[0]}" 2>/dev/null || fail "Ray did not start; its logs are in $RAY_TMPDIR"
    sleep 0.5
done
export RAY_ADDRESS=$head:$port

if ((others)); then
    # The run goes on when a node is lost, as long as the others hold its workers.
    "${on_others[@]}" --nodes="$others" --ntasks="$others" --no-kill --kill-on-bad-exit=0 --wait=0 \
        "${start_node[@]}" --address="$RAY_ADDRESS" &
    started+=($!)
    timeout 300 python - "${#nodes[@]}" $! <<'PYTHON' || fail "not every node joined Ray at $RAY_ADDRESS"
import os, sys, time
from mofkit.runtime.distributed.connection import connect
import ray

connect()
nodes, srun = map(int, sys.argv[1:])
while len(ray.nodes()) < nodes:
    if not os.path.exists(f"/proc/{srun}"):
        sys.exit(1)
    time.sleep(0.5)
PYTHON
fi
echo "Ray is up on ${nodes[*]}." >&2

# Slurm's warning before the time limit goes to the command, which writes a checkpoint and ends.
mofkit "$@" &
driver=$!
trap 'kill "$driver"; wait "$driver"; exit' TERM
wait "$driver"
