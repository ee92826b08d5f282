"""The three.js example, in Chromium."""

import re
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import fights
import numpy as np
from checkout import NODE_CLIENT, ROOT
from PIL import Image
from scenes import link
from shield_cast import api


def test_it_draws_the_ripples(tmp_path):
    page = shutil.copytree(
        ROOT / "examples" / "three",
        tmp_path / "page",
        ignore=shutil.ignore_patterns("node_modules"),
    )
    (page / "node_modules").symlink_to(NODE_CLIENT / "node_modules")
    script = shutil.copy(ROOT / "tests" / "engines" / "browse.mjs", NODE_CLIENT)
    rig = fights.fighter()
    api.add_force_field(rig)
    first = (
        api.add_volley(rig, guns=link("Gun", location=(3, -6, 2)), count=3, response="VANISH")
        .impacts[0]
        .frame
        / 24
    )
    api.export(page / "fight.glb")

    def look(time):
        picture = tmp_path / f"{time:.2f}.png"
        address = f"http://127.0.0.1:{server.server_port}/?time={time}"
        command = ["node", script, shutil.which("chromium") or "chromium", address, picture]
        shown = subprocess.check_output(command, text=True, timeout=200)
        red, _, blue = np.asarray(Image.open(picture).convert("RGB"), int).T
        return (
            re.findall(r"ripples: (\d+)", shown),
            int((red > blue + 80).sum()),
            int((blue > red + 40).sum()),
        )

    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=page)
    ) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            calm, struck = look(0.05), look(first + 0.15)
        finally:
            server.shutdown()
    assert calm[0] == ["0"] and struck[0] == ["1"]
    assert calm[2] > 20_000 and struck[1] > calm[1] + 500
