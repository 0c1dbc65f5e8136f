#!/bin/bash
# One job of the soak: job.sh TRAIL BATCH PROC RUN MANNER TENTHS
# It signs the trail, which is on a disk that no fault cuts off, for as long as any of its processes lives.
trail=$1 job=$2.$3 run=$4 manner=$5 tenths=$6

sign() { echo "$EPOCHREALTIME $job $run $HOSTNAME $1" >>"$trail"; }

sign began
case $manner in
    deaf) trap '' TERM ;;
    sprawling) # leaves an orphan in a process group of its own, which never ends by itself
        (set -m; while :; do sign strays; sleep 0.1; done </dev/null &>/dev/null &) ;;
esac
for ((left = tenths; left > 0; left -= 2)); do
    sleep 0.2
    sign works
done
echo "$job $run $HOSTNAME" | tee "result.$3"
sign ended
