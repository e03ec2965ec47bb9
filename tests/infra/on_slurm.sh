#!/bin/bash
# Usage: on_slurm.sh FOLDER SBATCH-ARGUMENT...
# Runs one job on a Slurm of two nodes. Start it in new network, host-name and process namespaces, so
# that it has only loopback and its daemons end with it.
set -eu
folder=$1
shift
ip link set lo up
ip address add 10.0.0.1/32 dev lo # Ray joins no nodes on 127.0.0.1.
hostname localhost
mkdir -p "$folder"/{state,one,two}
export SLURM_CONF=$folder/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$folder/munge.socket
StateSaveLocation=$folder/state
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdSpoolDir=$folder/%n
SlurmdPidFile=$folder/%n.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
MessageTimeout=100
NodeName=one NodeAddr=10.0.0.1 Port=17001 CPUs=1
NodeName=two NodeAddr=10.0.0.1 Port=17002 CPUs=1
PartitionName=all Nodes=one,two Default=YES
CONF
(umask 077 && head -c 64 /dev/urandom >"$folder/munge.key")
munged --foreground --force --key-file="$folder/munge.key" --socket="$folder/munge.socket" \
    --pid-file="$folder/munge.pid" --seed-file="$folder/munge.seed" &
until [ -S "$folder/munge.socket" ]; do sleep 0.1; done
slurmctld -D &
slurmd -D -N one &
slurmd -D -N two &
sbatch --wait --cpus-per-task=1 "$@"
