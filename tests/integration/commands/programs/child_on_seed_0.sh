# Seed 0 starts a child, creates the file `started`, and hangs. The others end when the file `go` appears.
# Usage: child_on_seed_0.sh SEED
if [ "$1" = 0 ]; then
  sleep 100 &
  touch started
  wait
else
  until [ -e go ]; do sleep 0.1; done
fi
