"""``lumecho unmix``: from a file with several wavelengths to maps of haemoglobin and saturation."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lumecho.core.scans import Image
from lumecho.core.streams import Stream
from lumecho.evaluation.pictures import SATURATION, save_panels
from lumecho.io.spool import spooled
from lumecho.reconstruction.unmixing import Unmixed, unmix_stream
from lumecho.restoration.enhancing import enhance_stream
from lumecho.workflows.batches import Job
from lumecho.workflows.processing import Progress, Setup, written


def unmix_job(
    job: Job,
    setup: Setup,
    progress: Progress,
    *,
    wavelengths: Sequence[float] | None = None,
    threshold: float = 0.1,
    pool: float | None = None,
    model: str | None = None,
) -> Image:
    """Write the saturation and the two pigments. Channel data is enhanced first, and images if a model is named."""
    paths: list[Path] = [job.output, *job.further.values()]
    samples = {}
    with setup.open(job) as stream:
        header = stream.header
        images = (
            enhance_stream(stream, model) if model or not isinstance(header, Image) else Stream(header, stream.blocks)
        )
        unmix_stream(images, "saturation", wavelengths, threshold, pool)  # Refuses a wrong call before the long part.
        counted = images.watched(lambda place, _: progress(place.stop / images.count))
        with spooled(counted, job.output.parent) as again:
            for part, path in reversed(list(zip(Unmixed._fields, paths, strict=True))):
                result = unmix_stream(again(), part, wavelengths, threshold, pool)
                samples[part] = written(job, path, result, lambda share: None)
    saturation = samples.pop("saturation")
    if job.preview:
        panels = {name.capitalize(): sample.image for name, sample in reversed(samples.items())}
        shown = saturation.image
        if "Z" in saturation.header.axes:  # A projection of saturations would show only the highest.
            oxy, deoxy = (panel.values for panel in panels.values())
            shown = shown.replace(values=np.where(np.isnan(shown.values), np.nan, oxy / (oxy + deoxy + 1e-37)))
        save_panels(job.preview, panels, job.inputs[0].name + saturation.caption, {SATURATION: shown})
    assert isinstance(saturation.header, Image)
    return saturation.header
