#!/bin/sh
# Every node runs this. Node 0 asks the others who they are; the job ends when it does.
[ "$_CONDOR_PROCNO" = 0 ] || exit 0
for node in $(seq 0 $((_CONDOR_NPROCS - 1))); do
    "$ROOST_RSH" "$node" 'echo "node $_CONDOR_PROCNO of $_CONDOR_NPROCS is $_CONDOR_SLOT on $(hostname)"'
done
