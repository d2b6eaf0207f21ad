"""Tokens and passwords are hidden, and other text is not."""

import pytest

from franka_sim.apps.evaluation.secrecy import Secrets


@pytest.mark.parametrize(
    "words",
    [
        ["--api-token", "hunter2"],
        ["--api-token=hunter2"],
        ["--desk-login", "me:hunter2"],
        ["--desk-login=me:hunter2"],
        ["curl", "-u", "me:hunter2"],
        ["policy", "--wandb_api_key", "hunter2"],
        ["policy", "robot.password=hunter2"],
        ["env", "HF_TOKEN=hunter2", "policy"],
        ["sh", "-c", "policy --password 'hunter2' --steps 3"],
        ["policy", "https://me:hunter2@host/path"],
        ["policy", "--url=http://host/?token=hunter2&view=1"],
        ["curl", "-H", "Authorization: Bearer hunter2"],
        ["policy", '{"apiKey": "hunter2"}'],
    ],
)
def test_a_secret_of_a_command_line_is_hidden_there_and_in_any_text(words):
    secrets = Secrets([words], {})
    assert secrets.hide_words(words) == [word.replace("hunter2", "***") for word in words]
    assert secrets.hide("it was xhunter2.") == "it was x***."


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, "hunter2") for name in ("FRANKA_SIM_API_TOKEN", "PGPASSWORD", "AWS_SECRET_ACCESS_KEY", "DESK_PASS")),
        ("https_proxy", "http://me:hunter2@proxy:3128"),
        ("DESK_LOGIN", "me:hunter2"),
    ],
)
def test_a_secret_of_the_environment_is_hidden(name, value):
    assert Secrets([], {name: value}).hide("got hunter2") == "got ***"


@pytest.mark.parametrize(
    "printed", ['a b/"ü', "a%20b%2F%22%C3%BC", "a+b%2F%22%C3%BC", r"a b/\"\u00fc", "bWU6YSBiLyLDvA=="]
)
def test_it_is_hidden_in_its_usual_encodings(printed):
    assert Secrets([["--desk-login", 'me:a b/"ü']], {}).hide(f"<{printed}>") == "<***>"


@pytest.mark.parametrize(
    "line",
    [
        "  API token    {}",
        "viewer http://host:8080/?token={}",
        "password: {}",
        "{{'token': '{}'}}",
        "['--token', '{}']",
    ],
)
def test_one_that_only_the_output_marks_is_hidden(line):
    secrets = Secrets([], {})
    assert secrets.hide(line.format("hunter2")) == secrets.hide(line.format("***")) == line.format("***")


def test_a_short_one_is_hidden_only_as_a_word():
    words = ["--desk-login", "me:ab", "--api-token", "1"]
    secrets = Secrets([words], {})
    assert secrets.hide_words(words) == ["--desk-login", "me:***", "--api-token", "***"]
    assert secrets.hide("ab is stable at 1 Hz") == "*** is stable at 1 Hz"


def test_other_words_stay():
    words = ["python", "-u", "p.py", "--max-tokens", "100", "--tokenizer=t5", "--no-token", "x", "http://host:80/a@b"]
    secrets = Secrets([words], {"PWD": "/p.py", "USE_TOKEN": "1", "SSH_AUTH_SOCK": "python", "HF_TOKEN": ""})
    assert secrets.hide_words(words) == words
    assert secrets.hide("1 python in /p.py") == "1 python in /p.py"
