"""In our image, a result goes to a volume or is refused."""

from pathlib import Path

import pytest

from franka_sim._util.errors import SetupError
from franka_sim._util.files import volumes
from franka_sim._util.files.outputs import Output

MOUNTS = f"""\
600 500 0:50 / / rw,relatime master:1 - overlay overlay rw,lowerdir=/l
601 600 0:53 / /dev rw,nosuid - tmpfs tmpfs rw,size=65536k
602 601 0:55 / /dev/shm rw - tmpfs shm rw
603 600 8:1 /home/ann/lab /workspace rw,relatime - ext4 /dev/sda1 rw
604 603 0:56 / /workspace/scratch rw - tmpfs tmpfs rw
605 600 8:1 /var/lib/docker/volumes/runs/_data /named rw master:1 - ext4 /dev/sda1 rw
606 600 8:1 /var/lib/docker/volumes/{"ab" * 32}/_data /nameless rw master:1 - ext4 /dev/sda1 rw
607 600 0:30 /pytest-1 /my\\040runs rw - tmpfs tmpfs rw
608 600 0:60 / /mac rw - virtiofs host rw
"""


@pytest.mark.parametrize(
    ("path", "place"),
    [
        ("/workspace/datasets/lab", ""),
        ("/workspace", ""),
        ("/named/a.mcap", ""),
        ("/my runs/a.mcap", ""),
        ("/mac/a.mcap", ""),
        ("/tmp/a.mcap", "on no volume"),
        ("/workspace2/a.mcap", "on no volume"),
        ("/dev/shm/a.mcap", "in the container's memory"),
        ("/workspace/scratch/a.mcap", "in the container's memory"),
        ("/nameless/a.mcap", "on a volume without a name"),
    ],
)
def test_only_a_hosts_folder_or_a_named_volume_lasts(path, place):
    assert volumes.fleeting_place(Path(path), MOUNTS) == place


def test_an_output_is_refused_only_in_the_image_and_never_a_device(tmp_path, monkeypatch):
    monkeypatch.setattr(volumes, "fleeting_place", lambda *_: "on no volume")
    output = Output(tmp_path / "a.csv", "--csv").check()
    monkeypatch.setenv(volumes.VARIABLE, "1")
    with pytest.raises(SetupError, match=r"--csv: .*a.csv is on no volume, and would be deleted.*--volume"):
        output.write("time")
    assert not output.path.exists()
    Output(Path("/dev/null"), "--csv").write("time")
