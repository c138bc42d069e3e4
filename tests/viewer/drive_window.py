"""Uses the viewer as a person would. `test_viewer` runs it under Xvfb, in an empty folder."""

import sys
import threading
import time
from pathlib import Path

import numpy as np
from qtpy.QtCore import QMimeData, QPointF, Qt, QUrl
from qtpy.QtGui import QDragEnterEvent, QDropEvent
from qtpy.QtWidgets import QApplication

import lumecho
from lumecho.synthesis.scans import Acquisition
from lumecho.viewer.panel import open_window
from lumecho.workflows.viewing import View

reached = []
sys.addaudithook(lambda event, details: event in ("socket.connect", "socket.getaddrinfo") and reached.append(details))
threads, shown = set(), View.shown
View.shown = lambda *arguments, **options: threads.add(threading.current_thread()) or shown(*arguments, **options)


def settle(done=lambda: True):
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        QApplication.processEvents()
        if done() and not any(work.busy for work in (panel.reading, panel.restoring, panel.writing, panel.following)):
            return
        time.sleep(0.005)
    raise TimeoutError(panel.message.text())


def drop(path):
    canvas, data = viewer.window._qt_viewer, QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(Path(path).absolute()))])
    how = (Qt.DropAction.CopyAction, data, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier)
    QApplication.sendEvent(canvas, QDragEnterEvent(QPointF(9, 9), *how))
    QApplication.sendEvent(canvas, QDropEvent(QPointF(9, 9), *how))
    settle()


def photograph(name):
    settle()
    return viewer.screenshot(f"{name}.png", canvas_only=False, flash=False)


scanner = lumecho.load_scanner("acousticx")
pairs = [Acquisition(scanner, scanner.imaging.grid, snr=12).pair(name, 3) for name in ("tumour", "rods")]
data = pairs[0].signals.replace(values=np.array([pair.signals.values for pair in pairs]), axes="T")
lumecho.write("simulated.h5", data)
viewer, panel = open_window(None, None, None, None)
viewer.window.resize(1400, 760)
layers = viewer.layers

drop("simulated.h5")
assert [layer.name for layer in layers] == ["before", "after", "axes"], panel.message.text()
np.testing.assert_allclose(layers["after"].data, lumecho.enhance(data).values[0], atol=1e-6)
np.testing.assert_allclose(
    [*layers["after"].scale, *layers["after"].translate], [0.15, 0.1575, 0.075, -20.08], atol=0.01
)
assert layers["before"].extent.world[1, 1] < layers["after"].extent.world[0, 1] and "SNR" in panel.message.text()

row, column = np.unravel_index(pairs[0].clean.values.argmax(), (256, 256))
middle = layers["after"].data_to_world((row, column))
for name, corners in (("signal", np.add(middle, [[-2, -2], [2, 2]])), ("background", [[32, -58], [37, -50]])):
    panel.draw(name)
    layers[name].add_rectangles(np.array(corners, float))
settle()
before, after = (float(word) for word in panel.scores.text().split()[1:5:3])
assert after > before + 10, panel.scores.text()
layers.selection.active = layers["after"]
picture = photograph("main")
assert (picture[..., 0].astype(int) - picture[..., 2] > 60).mean() > 0.001, "the canvas shows no warm colours"

panel.frame.setValue(1)
settle()
sharp = layers["before"].data.max()
for speed in range(1500, 1601, 10):
    panel.speed.setValue(speed)
settle()
assert layers["before"].data.max() < sharp and panel.speed_text.text() == "1600 m/s"
faster = data.replace(scanner=data.scanner.replace(sound_speed=1600))
np.testing.assert_allclose(layers["after"].data, lumecho.enhance(faster).values[1], atol=1e-6)
panel.speed.setValue(1500)
panel.uncertain.setChecked(True)
settle()
np.testing.assert_allclose(layers["uncertainty"].data, lumecho.uncertainty(data).values[1], atol=1e-6)
lumecho.write("ultrasound.png", np.random.default_rng(0).rayleigh(size=(90, 60)))
panel.underlay(Path("ultrasound.png"))
photograph("overlays")
np.testing.assert_allclose(layers[0].extent.world, layers["after"].extent.world, atol=0.4)

panel.model.setCurrentText("median")
panel.model.activated.emit(0)
settle()
assert "has no uncertainty" in panel.message.text()
panel.uncertain.setChecked(False)
panel.save(Path("saved.tif"))
settle()
np.testing.assert_allclose(lumecho.read("saved.tif"), lumecho.enhance(data, "median"), atol=1e-6)
panel.save(Path("simulated.h5"))
settle()
assert "never overwritten" in panel.message.text()

Path("<b>broken.tif").write_bytes(b"II*")
drop("<b>broken.tif")
assert "<b>broken.tif: truncated" in panel.message.text()

panel.follow(Path("simulated.h5"), 20, Path("recorded.tif"))
settle(lambda: "2 frames" in panel.message.text())
np.testing.assert_allclose(layers["after"].data, lumecho.read("recorded.tif").values[1])

assert viewer.open("saved.tif", plugin="lumecho")[0].data.shape == (2, 256, 256)
assert threading.main_thread() not in threads and not reached, reached
viewer.close()
print("all done")
