#!/usr/bin/env bash
# Runs Open MPI between two network namespaces, over TCP. It times updates at several speeds of the link, and then cuts the
# link in a run and resumes that. It needs root, iproute2 and two cores.
#   scripts/two_hosts.sh ./stipple [WORKLOAD...]
set -euo pipefail
(($# >= 1)) || { echo "usage: $0 BINARY [WORKLOAD...]" >&2; exit 2; }
stipple=$(realpath "$1") work=$(mktemp -d)
shift
trap 'for n in 1 2; do ip netns pids stipple$n | xargs -r kill -9; ip netns del stipple$n; done; rm -rf "$work"' EXIT

ip netns add stipple1
ip netns add stipple2
ip link add wire netns stipple1 type veth peer name wire netns stipple2
for n in 1 2; do
  ip -n stipple$n address add 10.99.0.$n/24 dev wire
  ip -n stipple$n link set lo up
  ip -n stipple$n link set wire up
done

# This stands in for ssh. Each host has its own name and core.
cat >"$work/enter" <<'ENTER'
#!/bin/sh
n=${1##*.}
shift
exec ip netns exec stipple$n taskset -c $((n - 1)) unshare --uts sh -c "hostname stipple$n; exec sh -c \"\$0\"" "$*"
ENTER
chmod +x "$work/enter"
on_both() {
  "$work/enter" 1 "$(printf '%q ' mpirun --allow-run-as-root --bind-to none -H 10.99.0.1,10.99.0.2 --mca plm_rsh_agent "$work/enter" \
    --mca pml ob1 --mca btl tcp,self --mca btl_tcp_if_include wire --mca oob_tcp_if_include wire "$stipple" "$@")"
}
milliseconds() { sed -n 's/.*"ms_per_step": *\([0-9]*\).*/\1/p'; }
limit() { for n in 1 2; do tc -n stipple$n qdisc replace dev wire root tbf rate "$1" burst 1mb latency 100ms; done; }

for workload in "$@"; do
  bench=(bench "$workload" threads=1 train.steps=5 --json)
  row="| $workload | $(taskset -c 0 "$stipple" "${bench[@]}" | milliseconds) |"
  for rate in 10gbit 1gbit 100mbit; do
    limit $rate
    row+=" $(on_both "${bench[@]}" | milliseconds) |"
  done
  echo "$row"
done

limit 1gbit
echo '{task: flow, data: {synthetic: 1, crop: [32, 32]}, train: {steps: 300}, checkpoint: {every: 20}, mpi_timeout: 10s}' >"$work/config.yaml"
train=(train "$work/config.yaml" threads=1)
on_both "${train[@]}" --out "$work/whole" &>/dev/null
on_both "${train[@]}" --out "$work/cut" >"$work/log" 2>&1 &
until compgen -G "$work/cut/checkpoints/step-*" >/dev/null; do sleep 0.1; done
ip -n stipple2 link set wire down
SECONDS=0
until grep -m1 'no answer' "$work/log"; do
  ((SECONDS < 60)) || { echo "no rank noticed the cut" >&2; exit 1; }
  sleep 0.1
done
echo "that was $SECONDS s after the cut"
ip -n stipple2 link set wire up # mpirun itself waits until it can reach the other host
! wait $! || { echo "the run should have failed" >&2; exit 1; }
on_both "${train[@]}" --out "$work/cut" 2>&1 | grep resuming
cmp "$work/cut/model.safetensors" "$work/whole/model.safetensors" && echo "the resumed run has the model of one that was not cut"
