# Fails on seed 1, hangs on seed 2, and does nothing on the others. Usage: outcomes.sh seed=N
case $1 in
  seed=1) echo broken; exit 3 ;;
  seed=2) sleep 100 ;;
esac
