#!/bin/sh
# check.sh EXIT_CODE FILE. As a POST script, it decides whether its node has succeeded.
test "$1" = 0 && grep -q '^3\.1' "$2"
