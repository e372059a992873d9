#!/bin/sh
# Train across two network namespaces joined by a virtual cable, as two hosts would. Needs root and iproute2.
#
#     benchmarks/two_hosts.sh GRAPH -o MODEL [any option of `pdkgc train`]
set -eu
name=pdkgc$$
trap 'ip netns delete $name-0; ip netns delete $name-1' EXIT
ip netns add $name-0
ip netns add $name-1
ip link add cable netns $name-0 type veth peer name cable netns $name-1
for rank in 0 1; do
    ip -n $name-$rank address add 192.0.2.$((rank + 1))/24 dev cable
    ip -n $name-$rank link set cable up
    ip -n $name-$rank link set lo up
done

host() {
    rank=$1
    shift
    ip netns exec $name-$rank env GLOO_SOCKET_IFNAME=cable HF_HUB_OFFLINE=1 OMP_NUM_THREADS=1 \
        torchrun --nnodes 2 --node-rank "$rank" --master-addr 192.0.2.1 -m pdkgc train "$@"
}
host 1 "$@" &
host 0 "$@"
wait $!
