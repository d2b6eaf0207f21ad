# The program for `franka-sim eval`. Seed 1 ends in a reflex and an error, and seed 2 in a timeout.
[ "$1" = "$FRANKA_SIM_SEED" ] || exit 9
echo "$1" >>ran.txt
env | grep -o '^FRANKA_SIM_[A-Z]*' | sort
case $1 in
1) "$PYTHON" -c 'from franka_sim.client import SimClient; SimClient().reflex("left", "joint_reflex")'; exit 3 ;;
2) sleep 60 ;;
esac
