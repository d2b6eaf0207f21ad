"""Which robot each address of a capture is: its role and its model."""

from collections.abc import Sequence

from franka_sim.apps.recording.capture.calls import urdf_name
from franka_sim.apps.recording.capture.layouts import STATES, TOOLS
from franka_sim.apps.recording.capture.survey import Device
from franka_sim.robot.fci.versions import LAST_PANDA, LATEST

_SIDES = {11: "left", 12: "right"}  # the last number of a Duo's addresses, in the emulator and in Franka's samples
_DUO_NETWORKS = ("127.", "172.16.16.")


def is_base(device: Device) -> bool:
    """By its URDF, or else by its joints: a base has four, and an FR3's sixth cannot be at 0."""
    if name := urdf_name(device):
        return name.startswith("tmr")
    q = device.stream.first_q if device.stream else ()
    return bool(q) and not any(q[4:]) and all(LATEST in STATES[size].versions for size in device.states.sizes)


def roles_of(devices: Sequence[Device]) -> dict[str, Device]:
    """The devices under the roles that a recording gives them. Arms count in the order of their addresses.

    A lone arm at one of a Duo's addresses is `left` or `right`.
    """
    ordered = sorted(devices, key=lambda device: (device.host, device.port))
    addresses = {device.host: device.address for device in ordered}
    bases = [device.host for device in ordered if device.stream and is_base(device)]
    arms = [host for host in addresses if host not in bases]
    names = _numbered("base", bases) | _numbered("arm", arms)
    if len(arms) == 2:
        names |= dict(zip(arms, _SIDES.values(), strict=True))
    elif len(arms) == 1 and addresses[arms[0]].startswith(_DUO_NETWORKS):
        names[arms[0]] = _SIDES.get(arms[0] & 255, "arm")
    return {names[each.host] + ("" if each.stream else f" {TOOLS[each.port].name}"): each for each in ordered}


def model_of(name: str, version: int) -> str:
    """An arm's model as for --robot, by the name in its URDF and its protocol."""
    if version <= LAST_PANDA or name.startswith(("panda", "fer")):
        return "panda"
    return "fr3v2" if name.startswith("fr3v2") else "fr3"


def _numbered(role: str, hosts: Sequence[int]) -> dict[int, str]:
    return {host: f"{role}{number}" if len(hosts) > 1 else role for number, host in enumerate(hosts, 1)}
