#!/usr/bin/env bash
# Runs a command beside a single-node Slurm of its own: scripts/with_slurm.sh pytest tests/test_slurm.py
# Needs root, and Debian's slurm-wlm and iproute2. Everything lives in new network and process namespaces, so the
# daemons can be reached on their own loopback alone, and they end with the command.
set -euo pipefail
if [ $$ != 1 ]; then
    exec unshare --net --uts --pid --mount-proc --kill-child bash "$0" "$@"
fi
ip link set lo up
ip address add 127.0.0.2/8 dev lo  # with 127.0.0.1 alone, getaddrinfo finds no IPv4 for Slurm
hostname localhost
home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
export SLURM_CONF=$home/slurm.conf

mungekey --create --keyfile "$home/key"
munged --force --key-file "$home/key" --socket "$home/munge" --pid-file "$home/munged.pid" \
    --log-file "$home/munged.log" --seed-file "$home/seed" 2>/dev/null

cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$home/munge,cred_expire=5
StateSaveLocation=$home
SlurmdSpoolDir=$home
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd.pid
SlurmctldLogFile=$home/slurmctld.log
SlurmdLogFile=$home/slurmd.log
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=low Nodes=ALL Default=YES PriorityTier=1
PartitionName=high Nodes=ALL PriorityTier=2
END
slurmctld
slurmd
for _ in $(seq 30); do
    [ "$(sinfo --noheader --partition low --format %T)" = idle ] && { "$@"; exit; }
    sleep 1
done
tail "$home"/*.log
exit 1
