"""CSV logs of one arm: that of `franka::logToCSV`, and any table with joint signals by name."""
