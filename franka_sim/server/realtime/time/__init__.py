"""When the next tick runs: in real time, in lockstep, and while idle."""
