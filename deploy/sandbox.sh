#!/bin/bash
# Run a command beside a throw-away single-node SLURM, to try the recipes without a cluster:
#
#     sudo deploy/sandbox.sh sinfo
#
# It needs root, and Debian's slurm-wlm, munge and iproute2. Everything runs in namespaces of its
# own, whose only network is loopback and whose processes all end with the command.
set -euo pipefail

if [[ $$ != 1 ]]; then
    exec unshare --net --uts --mount --pid --fork --kill-child --mount-proc "$0" "$@"
fi
hostname localhost
ip link set lo up
# SLURM's name look-ups fail on a machine whose only address is 127.0.0.1.
ip address add 127.0.0.2/8 dev lo

state=$(mktemp -d /tmp/dasksim-slurm.XXXXXX)
trap 'rm -rf "$state"' EXIT
chmod 755 "$state"
mkdir "$state/controller" "$state/node"

mungekey --create --keyfile "$state/munge.key"
munged --force --key-file "$state/munge.key" --socket "$state/munge.socket" \
    --pid-file "$state/munge.pid" --log-file "$state/munge.log" --seed-file "$state/munge.seed"

export SLURM_CONF=$state/slurm.conf DASKSIM_SANDBOX=1
cat >"$SLURM_CONF" <<CONF
ClusterName=sandbox
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$state/munge.socket,cred_expire=10
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/controller.pid
SlurmdPidFile=$state/node.pid
SlurmctldLogFile=$state/controller.log
SlurmdLogFile=$state/node.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=8000
PartitionName=normal Nodes=localhost Default=YES State=UP
CONF
slurmctld
slurmd

for _ in {1..60}; do
    if [[ $(sinfo --noheader --format %t) == idle ]]; then
        "$@"
        exit
    fi
    sleep 0.5
done
echo "SLURM did not start:" >&2
tail "$state"/*.log >&2
exit 1
