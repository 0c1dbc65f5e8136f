#!/bin/sh
echo "Job $ROOST_JOB_ID runs as uid $(id -u), on a system that has only:" $(ls /)
