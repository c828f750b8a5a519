#!/usr/bin/env bash
# Puts `launcher=slurm` through `scontrol requeue` and a time-out on a real one-node Slurm, and checks that the run
# ends as an unbroken one does. It takes about five minutes.
#
# Needs root, evorep with its slurm extra, and Debian's slurmctld, slurmd, slurm-client, munge and iproute2.
# The cluster lives in a network namespace of its own, with loopback alone.
set -euo pipefail
[[ ${1:-} == inside ]] || exec unshare --net --uts bash "$0" inside

examples=$(cd "$(dirname "$0")/examples" && pwd)
work=$(mktemp -d)
chmod 755 "$work"
cd "$work"
mkdir -m 755 state spool run
mkdir -m 700 munge
hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo # getaddrinfo fails with 127.0.0.1 alone

export SLURM_CONF=$work/slurm.conf PYTHONPATH=$examples
cat >"$SLURM_CONF" <<CONF
ClusterName=check
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$work/run/munge.sock,cred_expire=10
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=10
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/run/controller.pid
SlurmdPidFile=$work/run/node.pid
SlurmctldLogFile=$work/controller.log
SlurmdLogFile=$work/node.log
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000
PartitionName=main Nodes=localhost Default=YES State=UP
CONF
trap 'scancel --user=root; kill $(cat run/*.pid)' EXIT
mungekey --create --keyfile=munge/key
munged --key-file="$work/munge/key" --socket="$work/run/munge.sock" --pid-file="$work/run/munge.pid" \
    --log-file="$work/munge.log" --seed-file="$work/munge/seed" --origin=127.0.0.1
slurmctld
slurmd

# A cheap task, with enough generations to outlast a time limit of one minute.
run=(evorep run -cd "$examples/conf" task=bandit search=climbers devices=1 log_every=5000
    generations="${GENERATIONS:-500000}" checkpoint_seconds=1000)
timeout 900 "${run[@]}" launcher=slurm hydra.sweep.dir=sweep \
    hydra.launcher.timeout_min=1 hydra.launcher.signal_delay_s=10 >launcher.log 2>&1 &
launcher=$!

for _ in $(seq 120); do
    [[ $(cat sweep/0/metrics.csv 2>/dev/null | wc -l) -ge 4 ]] && break
    sleep 1
done
job=$(squeue --noheader --format=%i)
echo "requeueing job $job at: $(tail -1 sweep/0/metrics.csv)"
scontrol requeue "$job"
"${run[@]}" hydra.run.dir=unbroken >/dev/null 2>&1
wait "$launcher"

echo "started at: $(grep -ho 'generation [0-9]*/[0-9]*  compiling' sweep/.submitit/*/*.err | cut -d' ' -f2 | xargs)"
grep -h 'Bypassing signal SIGTERM\|timed-out\|Requeued job' sweep/.submitit/*/*.out | cut -d' ' -f5- | sort | uniq -c
grep -q 'timed-out' sweep/.submitit/*/*.out || { echo "no time-out came; raise GENERATIONS"; exit 1; }
cmp sweep/0/metrics.csv unbroken/metrics.csv
cmp sweep/0/champion.json unbroken/champion.json
echo "passed: the same metrics and champion as an unbroken run (logs in $work)"
