#!/usr/bin/env bash
# Prints a line for each disk that is at least DISK_LIMIT percent full. No output means no message.
set -euo pipefail

# Add your own mount points after the slash.
df -P / | awk -v limit="${DISK_LIMIT:-90}" 'NR > 1 && $5 + 0 >= limit + 0 { print "Disk " $6 " is " $5 " full." }'
