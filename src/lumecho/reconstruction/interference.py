"""What the electronics add to the signals: offsets, trigger spikes, pick-up and broken channels.

Each function changes one float32 frame (detectors, samples) in place.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lumecho.core.scanner import Scanner
from lumecho.core.scans import Array

_FEWEST_CHANNELS = 8  # With fewer, chance agreement would pass for pick-up.
_WITNESSES = 32
_ONSET, _LONGEST_PICKUP, _PAUSE = 1e-6, 6e-6, 0.4e-6


def _median(values: Array, axis: int) -> Array:
    """The upper median. Sorting is vectorised, and several times as fast as `np.median`."""
    return np.sort(values, axis).take(values.shape[axis] // 2, axis)


def _smoothed(values: Array, length: int) -> Array:
    return np.convolve(np.pad(values, (length // 2, (length - 1) // 2), "edge"), np.full(length, 1 / length), "valid")


def remove_offset(frame: Array) -> None:
    """Subtract each channel's median."""
    frame -= _median(frame, 1)[:, None]


def blank(frame: Array, stop: int) -> None:
    """Hold each channel at its level just after sample `stop`, so that no step is left to ring."""
    frame[:, :stop] = frame[:, stop : stop + 32].mean(1, keepdims=True) if stop < frame.shape[1] else 0


def remove_pickup(frame: Array, scanner: Scanner) -> None:
    """Remove what strikes all channels at once, from the light pulse on.

    Flat skin under a linear array strikes them all at once too, but after a pause. So only what starts
    within a microsecond of the pulse counts (for a ring: within a quarter of the way to its centre),
    and it counts until the first pause.
    """
    rate, samples = scanner.sampling_rate, frame.shape[1]
    latest = _ONSET
    if not scanner.is_linear:
        latest = max(latest, scanner.radii.min() / 4 / scanner.sound_speed)
    onset = min(int((latest - scanner.start_time) * rate), samples // 2)
    if onset < 2 or len(frame) < _FEWEST_CHANNELS:
        return
    witnesses = frame[:: max(len(frame) // _WITNESSES, 1)]
    pause = max(int(_PAUSE * rate), 4)

    strongest = _median(np.abs(np.diff(witnesses[:, onset:])).max(1), 0)
    end = min(onset + int(_LONGEST_PICKUP * rate), samples // 2)
    changes = np.diff(witnesses[:, :end])
    shared, typical = _median(changes, 0), _median(np.abs(changes), 0)
    own = _median(np.abs(changes - shared)[:, :onset], 0)
    spikes = np.flatnonzero(own > 2 * strongest)
    first = spikes[-1] + 2 if spikes.size else 0

    shared, typical = _smoothed(np.abs(shared), pause), _smoothed(typical, pause)
    together = (shared > 0.6 * typical) & (shared > 1e-3 * strongest)
    if (begun := np.flatnonzero(together[:onset])).size:
        stop = begun[-1] + np.append(together[begun[-1] :], False).argmin()
        struck = frame[:, : stop + 1]
        common = _median(struck, 0) - _median(struck[:, -1], 0)
        steps = np.diff(common[first:])
        if power := steps @ steps:  # Channels pick up more or less of it.
            struck -= np.outer(np.diff(struck[:, first:]) @ steps / power, common)
    if first:  # A spike saturates each amplifier in its own way, so subtraction leaves too much.
        blank(frame, first)


def repair_channels(frame: Array) -> None:
    """Fill in channels that are far quieter or far noisier than those around them.

    Where the channels on either side do not resemble each other, a copy would add a false arc. The
    broken channel is then left out, and the others are scaled to keep the image's level.
    """
    if len(frame) < _FEWEST_CHANNELS:
        return
    changes = np.abs(np.diff(frame))
    activity, floor = changes.mean(1), _median(changes[:, ::8], 1)
    usual = _median(sliding_window_view(np.pad(activity, 5, "reflect"), 11), 1)
    usual_floor = _median(floor, 0)
    broken = (activity < 0.02 * usual) | (
        (activity > 3 * usual) & (floor > 10 * usual_floor) & (floor > 0.3 * activity)
    )
    sound, dropped = np.flatnonzero(~broken), 0
    for channel in np.flatnonzero(broken):
        after = int(np.clip(np.searchsorted(sound, channel), 1, len(sound) - 1))
        left, right = frame[sound[after - 1]], frame[sound[after]]
        alike = left @ right.astype(float) > 0.5 * np.linalg.norm(left.astype(float)) * np.linalg.norm(
            right.astype(float)
        )
        share = np.interp(channel, sound[after - 1 : after + 1], (0, 1))
        frame[channel] = (1 - share) * left + share * right if alike else 0
        dropped += not alike
    if dropped:
        frame *= len(frame) / (len(frame) - dropped)
