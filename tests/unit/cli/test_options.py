import pytest

from franka_sim.cli.server.options import parse_options

POSE = [-0.1, -0.7, 0, -2, 0, 1.5, 0.7]


def parse(line, **environment):
    return parse_options(line.split(), environment)


def test_defaults():
    assert (parse("").hosts, parse("").port) == ({"arm": "127.0.0.1"}, 1337)
    options = parse("--mobile-duo --spine --bind left=127.0.0.21")
    assert options.hosts == {"base": "127.0.0.10", "left": "127.0.0.21", "right": "127.0.0.12"}
    assert (options.spine_hosts, options.spine_port) == (["127.0.0.13", "127.0.0.10"], 443)
    assert (options.rig.enforce_motion_limits, options.rig.enforce_comm_constraints) == (True, None)


@pytest.mark.parametrize(
    "words",
    [
        "-0.1,-0.7,0,-2,0,1.5,0.7",
        "-0.1 -0.7 0 -2 0 1.5 0.7",
        "[-0.1, -0.7, 0, -2, 0, 1.5, 0.7]",
        "arm=-0.1,-.7,0,-2,0,1.5,0.7",
    ],
)
def test_initial_q_as_people_type_it(words):
    assert parse(f"--initial-q {words}").rig.initial_q == {"arm": POSE}


def test_initial_q_for_a_role_overrides_the_common_one():
    options = parse("--duo --initial-q right=1,1,1,1,1,1,1 --initial-q -0.1,-0.7,0,-2,0,1.5,0.7")
    assert options.rig.initial_q == {"left": POSE, "right": [1] * 7}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--spine", "needs --mobile-duo"),
        ("--spine-cert a.pem", "need --mobile-duo --spine"),
        ("--duo --mobile-duo", "choose one"),
        ("--duo --host 127.0.0.2", "--bind"),
        ("--bind base=127.0.0.10", "one of arm"),
        ("--duo --bind left=127.0.0.2 --bind left=127.0.0.3", "twice"),
        ("--duo --bind left=127.0.0.12", "address of its own"),
        ("--duo --bind left=", "not an IPv4 address"),
        ("--host 127.0.0.1:1337", "without a port"),
        ("--port 70000", "not a port"),
        ("--rate 0", "from 0.01 to 100"),
        ("--rate nan", "from 0.01 to 100"),
        ("--gripper-object-width 0.09", "from 0 to 0.08"),
        ("--joint-discontinuity-scale -1", "not a number"),
        ("--initial-q 0,1,2", "needs 7 angles"),
        ("--initial-q 0;1;2", "not a list of numbers"),
        ("--protocol v3", "from 4 to 10"),
        ("--cold-start", "need --desk"),
        ("--desk --desk-login admin", "USER:PASSWORD"),
        ("--robot panda --scene-urdf a.urdf", "built-in rigs"),
        ("--duo --hands --vacuum", "place of the hand"),
        ("--mesh-root .", "give franka_description, or add --scene-urdf"),
    ],
)
def test_bad_flags_exit_with_2_and_say_why(line, message, capsys):
    with pytest.raises(SystemExit) as exit_:
        parse(line)
    assert exit_.value.code == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "value"), [("Enabled", True), ("2", True), ("y", True), ("0", False), ("off", False), ("", None)]
)
def test_switches_in_the_environment(text, value):
    rig = parse("", FRANKA_SIM_ENFORCE_COMM_CONSTRAINTS=text, FRANKA_SIM_ENFORCE_MOTION_LIMITS=text).rig
    assert (rig.enforce_comm_constraints, rig.enforce_motion_limits) == (value, value is not False)


def test_a_flag_overrides_the_environment_and_an_unreadable_value_is_ignored(caplog):
    rig = parse(
        "--no-enforce-comm-constraints",
        FRANKA_SIM_ENFORCE_COMM_CONSTRAINTS="1",
        FRANKA_SIM_JOINT_DISCONTINUITY_SCALE="big",
        FRANKA_SIM_GRIPPER_OBJECT_WIDTH="0.03",
        FR3_JOINT_DAMPING="5",
    ).rig
    assert (rig.enforce_comm_constraints, rig.joint_discontinuity_scale) == (False, 1)
    assert (rig.gripper_object_width, rig.joint_damping) == (0.03, [5] * 7)
    assert "ignoring FRANKA_SIM_JOINT_DISCONTINUITY_SCALE" in caplog.text
