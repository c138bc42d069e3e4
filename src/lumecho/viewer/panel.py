"""The panel of controls, and the window that ``lumecho view`` opens."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any

import napari
from qtpy import QtWidgets as Q
from qtpy.QtCore import QEvent, QObject, Qt, QTimer

from lumecho.core.errors import InputError
from lumecho.core.presets import PRESETS
from lumecho.core.scans import ChannelData, Image, Scan
from lumecho.core.streams import one_frame
from lumecho.io.reading import read
from lumecho.restoration.bundle import shipped_names
from lumecho.restoration.classical import FILTERS
from lumecho.restoration.trust import check_phrases
from lumecho.viewer.background import Background
from lumecho.viewer.layers import REGIONS, Layers
from lumecho.workflows.following import arrivals
from lumecho.workflows.live import LiveRun, Status
from lumecho.workflows.processing import Setup
from lumecho.workflows.viewing import Shown, View, plain, region_text

_AUTOMATIC, _SPEED_RANGE = "automatic", 0.08


def _choice(names: list[str]) -> Q.QComboBox:
    box = Q.QComboBox()
    box.setEditable(True)  # It takes a path too.
    box.addItems([_AUTOMATIC, *names])
    return box


def _chosen(box: Q.QComboBox) -> str | None:
    return None if box.currentText() in ("", _AUTOMATIC) else str(box.currentText())


def _label() -> Q.QLabel:
    label = Q.QLabel()
    label.setWordWrap(True)
    label.setTextFormat(Qt.TextFormat.PlainText)  # It shows the names of files.
    return label


class Panel(Q.QWidget):
    """Opens a scan, restores the chosen frame whenever a choice changes, and saves or follows scans."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self.layers, self.stop = Layers(napari_viewer), Event()
        self.view: View | None = None
        self.shown: Shown | None = None
        self.path: Path | None = None
        self.axes: str | None = None
        self.reading, self.restoring, self.writing, self.following = (Background(self._failed) for _ in range(4))
        self.scanner, self.model, self.key = (
            _choice(list(PRESETS)),
            _choice([*shipped_names(), *FILTERS]),
            Q.QLineEdit(),
        )
        self.frame, self.speed = (Q.QSlider(Qt.Orientation.Horizontal) for _ in range(2))
        self.uncertain, self.speed_text, self.scores, self.message = (
            Q.QCheckBox("Uncertainty"),
            _label(),
            _label(),
            _label(),
        )

        form = Q.QFormLayout(self)
        form.addRow(
            self._buttons(
                {"Open": self._ask(self.open), "Ultrasound": self._ask(self.underlay), "Save": self._ask_save}
            )
        )
        for name, widget in (
            ("Scanner", self.scanner),
            ("Key", self.key),
            ("Model", self.model),
            ("Frame", self.frame),
        ):
            form.addRow(name, widget)
        form.addRow("Sound speed", self.speed)
        form.addRow("", self.speed_text)
        form.addRow(self.uncertain)
        form.addRow(self._buttons({f"Draw {name}": partial(self.draw, name) for name in REGIONS}))
        form.addRow(self.scores)
        follow = {
            "Follow folder": self._ask_folder,
            "Follow file": self._ask(self.follow),
            "Stop": lambda: self.stop.set(),
        }
        form.addRow(self._buttons(follow))
        form.addRow(self.message)
        for signal in (self.scanner.activated, self.key.returnPressed):
            signal.connect(lambda *_: self.path and self.open(self.path))
        for signal in (self.model.activated, self.frame.valueChanged, self.speed.valueChanged, self.uncertain.toggled):
            signal.connect(lambda *_: self.refresh())
        for slider in (self.frame, self.speed):
            slider.sliderReleased.connect(self.refresh)
            slider.setEnabled(False)
        self._latest: tuple[Image, Image, str] | None = None
        self._clock = QTimer(self, interval=15)
        self._clock.timeout.connect(self._show_latest)
        application: Any = Q.QApplication.instance()
        application.installEventFilter(self)
        application.aboutToQuit.connect(lambda: self.stop.set())

    def _buttons(self, actions: dict[str, Callable[[], Any]]) -> Q.QHBoxLayout:
        row = Q.QHBoxLayout()
        for name, action in actions.items():
            row.addWidget(button := Q.QPushButton(name))
            button.clicked.connect(lambda *_, action=action: action())
        return row

    def _ask(self, then: Callable[[Path], None]) -> Callable[[], Any]:
        def ask() -> None:
            if name := Q.QFileDialog.getOpenFileName(self)[0]:
                then(Path(name))

        return ask

    def _ask_folder(self) -> None:
        if name := Q.QFileDialog.getExistingDirectory(self):
            self.follow(Path(name))

    def _ask_save(self) -> None:
        if self.view and (name := Q.QFileDialog.getSaveFileName(self, "Save all frames", "restored.tif")[0]):
            self.save(Path(name))

    def eventFilter(self, watched: QObject, event: Any) -> bool:  # noqa: N802
        """Take a file that is dropped anywhere on this window."""
        if event.type() != QEvent.Type.Drop or not isinstance(watched, Q.QWidget) or watched.window() != self.window():
            return False
        files = [url.toLocalFile() for url in event.mimeData().urls() if url.isLocalFile()]
        if files:
            self.open(Path(files[0]))
        return bool(files)

    def _failed(self, error: BaseException) -> None:
        self.message.setText(f"Error: {error}")

    def open(self, path: Path) -> None:
        """Read a scan, and show its first frame."""
        self.path = path
        self.stop.set()
        self.message.setText(f"Reading {path.name}")
        work = partial(read, path, self.key.text() or None, _chosen(self.scanner), axes=self.axes)
        self.reading(work, lambda scan: self._opened(path, scan))

    def _opened(self, path: Path, scan: Scan) -> None:
        self.view, self.shown, count = None, None, math.prod(scan.shape[:-2])
        self.layers.forget()
        self.frame.setRange(0, count - 1)
        self.frame.setEnabled(count > 1)
        self.speed.setEnabled(isinstance(scan, ChannelData))
        if isinstance(scan, ChannelData):
            self.speed.setRange(*(round(scan.scanner.sound_speed * (1 + way * _SPEED_RANGE)) for way in (-1, 1)))
            self.speed.setValue(round(scan.scanner.sound_speed))
        self.view = View(path, scan)
        self.refresh()

    def refresh(self) -> None:
        """Restore the frame again, with the present choices."""
        if self.view is None:
            return
        scan, speed = self.view.scan, None
        if isinstance(scan, ChannelData):  # The slider has whole numbers; where it started, the file's own value holds.
            speed = (
                self.speed.value()
                if self.speed.value() != round(scan.scanner.sound_speed)
                else scan.scanner.sound_speed
            )
        self.speed_text.setText(f"{speed:g} m/s" if speed else "")
        choices: Any = {
            "frame": self.frame.value(),
            "model": _chosen(self.model),
            "uncertain": self.uncertain.isChecked(),
        }
        self.view = replace(self.view, sound_speed=speed, **choices)
        moving = self.speed.isSliderDown() or self.frame.isSliderDown()
        self.restoring(partial(self.view.shown, quickly=moving), partial(self._restored, scan))

    def _restored(self, scan: Scan, shown: Shown) -> None:
        if self.view and self.view.scan is scan:
            self._show(shown)
            model = next(entry["model"] for entry in reversed(shown.after.record) if entry["step"] == "enhance")
            self.message.setText(
                ", ".join([f"{self.view.path.name}: model {model}", *check_phrases(shown.check or {})])
            )

    def _show(self, shown: Shown) -> None:
        self.shown = shown
        self.layers.show(shown)
        self._score()

    def draw(self, name: str) -> None:
        if self.shown:
            self.layers.draw(name, self._score)

    def _score(self, *event: Any) -> None:
        signal, background = map(self.layers.region, REGIONS)
        try:
            drawn = self.shown and signal is not None and background is not None
            self.scores.setText(region_text(self.shown, signal, background) if drawn else "")  # type: ignore[arg-type]
        except InputError as error:
            self.scores.setText(str(error))

    def underlay(self, path: Path) -> None:
        """Show the restored image over the ultrasound image in a file."""
        self.reading(lambda: plain(read(path)), self._underlaid)

    def _underlaid(self, image: Image) -> None:
        if self.shown:
            self.layers.underlay(image, self.shown)

    def save(self, path: Path) -> None:
        if self.view:
            self.message.setText(f"Saving {path.name}")
            self.writing(partial(self.view.save, path), lambda _: self.message.setText(f"Saved {path}"))

    def follow(self, source: Path, rate: float | None = None, output: Path | None = None) -> None:
        """Show a folder's or a raw file's frames as they come, or replay a recording at `rate`."""
        self.stop.set()
        stop = self.stop = Event()
        self.view, self.shown, model = None, None, _chosen(self.model)
        self.layers.forget()
        setup = Setup(self.key.text() or None, self.axes, _chosen(self.scanner))

        def keep(scan: Scan, restored: Image, status: Status) -> None:
            if stop is self.stop:
                first = (one_frame(each, 0, each.values.reshape(-1, *each.shape[-2:])[0]) for each in (scan, restored))
                self._latest = plain(next(first)), plain(next(first)), str(status)

        self._clock.start()
        self.following(
            lambda: LiveRun(arrivals(source, setup, rate, stop), stop, output, model).run(keep),
            lambda status: self._show_latest(),
        )

    def _show_latest(self) -> None:
        latest, self._latest = self._latest, None
        if latest and self.view is None:
            self._show(Shown(latest[0], latest[1]))
            self.message.setText(latest[2])


def open_window(
    scanner: str | None, model: str | None, key: str | None, axes: str | None
) -> tuple[napari.Viewer, Panel]:
    """Open a viewer with the panel, and these choices made."""
    viewer = napari.Viewer(title="lumecho")
    panel = Panel(viewer)
    viewer.window.add_dock_widget(panel, name="lumecho")
    panel.scanner.setCurrentText(scanner or _AUTOMATIC)
    panel.model.setCurrentText(model or _AUTOMATIC)
    panel.key.setText(key or "")
    panel.axes = axes
    return viewer, panel
