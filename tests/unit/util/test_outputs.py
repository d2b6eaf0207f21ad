"""An output replaces neither an input nor a file that the command did not write."""

import os
from pathlib import Path

import pytest

from franka_sim._util.errors import SetupError
from franka_sim._util.files.outputs import Output, Picture, is_signed, signed


def test_only_unedited_earlier_output_is_replaced(tmp_path):
    output = Output(tmp_path / "arm.urdf", "--out", is_signed)
    output.write(signed("<robot/>"))
    output.write(signed("<robot name='b'/>\n"))
    assert output.path.read_text().startswith("<robot name='b'/>\n<!-- ")
    for mine in (output.path.read_text().replace("'b'", "'c'"), output.path.read_text() + "more\n", "mine"):
        output.path.write_text(mine)
        with pytest.raises(SetupError, match=r"--out: .*arm\.urdf exists, and is not as this command wrote it"):
            output.write(signed("<robot/>"))
        assert output.path.read_text() == mine


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_input_is_kept_under_any_name_even_if_we_wrote_it(tmp_path, link):
    source = tmp_path / "in.xml"
    source.write_text(signed("<a/>"))
    link(source, tmp_path / "out.xml")
    with pytest.raises(SetupError, match=r"would overwrite .*in\.xml"):
        Output(tmp_path / "out.xml", "--out", is_signed, [source]).write("new")
    assert source.read_text() == signed("<a/>")


def test_two_outputs_cannot_share_a_name(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "a")
    with pytest.raises(SetupError, match="would overwrite"):
        Output(tmp_path / "link", "--plot", inputs=[tmp_path / "a"]).check()


def test_a_file_that_appears_after_the_check_is_kept(tmp_path):
    output = Output(tmp_path / "out.toml", "--out").check()
    output.path.write_text("mine")
    with pytest.raises(SetupError, match="is never overwritten"):
        output.write("new")
    assert output.path.read_text() == "mine"


def test_a_device_and_an_empty_file_are_written_to(tmp_path):
    Output(Path(os.devnull), "--out").write("new")
    (tmp_path / "empty").touch()
    Output(tmp_path / "empty", "--out").write("new")
    assert (tmp_path / "empty").read_text() == "new"


@pytest.mark.parametrize("name", [".", "missing/out", "x" * 300])
def test_a_path_that_cannot_be_written_is_refused_before_the_work(tmp_path, name):
    with pytest.raises(SetupError, match="--out: cannot write"):
        Output(tmp_path / name, "--out").check()


@pytest.mark.parametrize("suffix", [".png", ".svg", ".PDF"])
def test_a_picture_replaces_only_one_of_its_kind(tmp_path, suffix):
    figure = pytest.importorskip("matplotlib.figure").Figure((1, 1))
    path = (tmp_path / "run").with_suffix(suffix)
    for _ in range(2):
        Picture(path, "--out", "flight").save(figure, 20)
    with pytest.raises(SetupError, match="exists"):
        Picture(path, "--out", "calibration")
    figure.savefig(path)
    with pytest.raises(SetupError, match="exists"):
        Picture(path, "--out", "flight")
