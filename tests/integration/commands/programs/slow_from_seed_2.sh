# Appends its seed to the file `ran` beside it. From seed 2 on it takes 5 s, unless the file `gate` is there too.
here=$(dirname "$0")
echo "$FRANKA_SIM_SEED" >>"$here/ran"
[ "$FRANKA_SIM_SEED" -lt 2 ] || [ -e "$here/gate" ] || sleep 5
