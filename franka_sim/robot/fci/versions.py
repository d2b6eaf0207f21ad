"""Which libfranka releases speak which robot protocol."""

LIBFRANKA = {
    4: "0.8.0",
    5: "0.9.0 to 0.9.2",
    6: "0.10.0 to 0.13.2",
    7: "0.13.3 to 0.13.6",
    8: "0.14.0 to 0.14.2",
    9: "0.15.0 to 0.17.0",
    10: "0.18.0 to 0.21.3",
}
LATEST = max(LIBFRANKA)
LAST_PANDA = 5
"""The last protocol version in which the robot is a Panda."""
STARTS_ANYWHERE = 9
"""The first version in which a motion starts from its own first position. In older ones it must continue `q_d`."""
