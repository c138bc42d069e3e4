import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="needs Xvfb")
def test_the_viewer_in_a_real_window(here):
    command = [
        "xvfb-run",
        "-a",
        "-s",
        "-screen 0 1500x900x24",
        sys.executable,
        Path(__file__).with_name("drive_window.py"),
    ]
    settings = {"XDG_CONFIG_HOME": str(here), "XDG_CACHE_HOME": str(here)}
    ran = subprocess.run(command, capture_output=True, text=True, env=os.environ | settings, timeout=400)
    assert "all done" in ran.stdout and ran.returncode == 0, ran.stderr
