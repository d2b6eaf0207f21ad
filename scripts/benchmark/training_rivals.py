"""The simple simulators of training.py. With a number of steps on each line of input, this file times panda-gym."""

import sys
import time

# Seven capsules with position servos, a box for a hand, and a cube on the floor. MuJoCo's defaults otherwise.
_LINKS = [
    ("0 0 1", 0.15),
    ("0 1 0", 0.2),
    ("0 0 1", 0.12),
    ("0 1 0", 0.2),
    ("0 0 1", 0.18),
    ("0 1 0", 0.09),
    ("0 0 1", 0.1),
]
_BODIES = "".join(
    f'<body pos="0 0 {below}"><joint name="j{index}" axis="{axis}"/><geom fromto="0 0 0 0 0 {length}"/>'
    for index, ((axis, length), below) in enumerate(zip(_LINKS, [0.06, *(each[1] for each in _LINKS)], strict=False))
)
BARE = f"""<mujoco><compiler angle="radian"/><option timestep="0.001"/>
<default><joint range="-2.8 2.8" armature="0.1" damping="10"/><geom type="capsule" size="0.035"/></default>
<worldbody><geom type="plane" size="1 1 1"/>
{_BODIES}<geom type="box" size="0.03 0.08 0.02" pos="0 0 0.12"/>{"</body>" * 7}
<body pos="0.5 0 0.02"><freejoint/><geom type="box" size="0.02 0.02 0.02"/></body></worldbody>
<actuator>{"".join(f'<position joint="j{index}" kp="600"/>' for index in range(7))}</actuator></mujoco>"""


def serve_panda_gym() -> None:
    """Answers each number of steps with robot seconds for a CPU second, under random actions and with resets."""
    import gymnasium

    env = gymnasium.make("panda_gym:PandaPickAndPlace-v3")
    period = env.unwrapped.sim.dt  # type: ignore[attr-defined]
    env.reset(seed=0)
    env.action_space.seed(0)
    for line in sys.stdin:
        actions = [env.action_space.sample() for _ in range(int(line))]
        began = time.process_time()
        for action in actions:
            if any(env.step(action)[2:4]):
                env.reset()
        print("\nspeed", len(actions) * period / (time.process_time() - began), flush=True)


if __name__ == "__main__":
    serve_panda_gym()
