#!/usr/bin/env bash
# Start a private one-node Slurm, run the small study through profiles/slurm, compare its tables
# with a local run's, and stop. Needs root, and Debian's slurm-wlm, munge and iproute2.
set -euo pipefail

# The daemons listen on every address, so they get a network of their own. The new process
# namespace ends them with this script, and the new mounts keep /etc/slurm as it was.
if [ "${1:-}" != inside ]; then
    exec unshare --net --mount --pid --fork --mount-proc --kill-child bash "$0" inside
fi
PATH="$(cd "$(dirname "$0")/.." && pwd)/.venv/bin:$PATH"
scratch=$(mktemp -d)
trap 'kill $(jobs -p); wait; rm -rf "$scratch"' EXIT
chmod 755 "$scratch"
mkdir "$scratch"/{etc,state,spool,local,slurm}
ip link set lo up
ip address add 127.0.0.2/8 dev lo  # without a second address, getaddrinfo fails

host=$(hostname -s)
cat > "$scratch/etc/slurm.conf" <<CONF
ClusterName=private
SlurmctldHost=$host(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$scratch/munge.socket
StateSaveLocation=$scratch/state
SlurmdSpoolDir=$scratch/spool
SlurmctldPidFile=$scratch/slurmctld.pid
SlurmdPidFile=$scratch/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SlurmdParameters=config_overrides
NodeName=$host NodeAddr=127.0.0.1 CPUs=2 RealMemory=4000
PartitionName=main Nodes=ALL Default=YES State=UP
CONF
mount --bind "$scratch/etc" /etc/slurm  # the executor's inner srun ignores SLURM_CONF

mungekey --create --keyfile "$scratch/munge.key"
munged --foreground --force --key-file "$scratch/munge.key" --socket "$scratch/munge.socket" \
    --pid-file "$scratch/munge.pid" --seed-file "$scratch/munge.seed" 2> "$scratch/munge.log" &
timeout 30 bash -c "until [ -S '$scratch/munge.socket' ]; do sleep 0.2; done"
slurmctld -D 2> "$scratch/slurmctld.log" &
slurmd -D 2> "$scratch/slurmd.log" &
timeout 60 bash -c 'until sinfo --noheader 2> /dev/null | grep -q idle; do sleep 1; done'

cd "$scratch/local"
ising-select init --example small
ising-select run --cores 2 --quiet
cd "$scratch/slurm"
ising-select init --example small
timeout -k 10 900 ising-select run --profile slurm --slurm-status-command squeue \
    --slurm-no-account --slurm-init-seconds-before-status-checks 2

echo "Slurm ran $(scontrol show jobs | grep -c JobState=COMPLETED) jobs."
for table in comparison.csv theory.csv runs.parquet; do
    cmp "../local/results/$table" "results/$table"
done
echo "The tables are equal to a local run's."
