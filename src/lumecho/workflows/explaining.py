"""``lumecho saliency``: from a file to a picture of what drove a region of its restoration."""

from pathlib import Path

import numpy as np

from lumecho.core.scans import Image, step
from lumecho.core.streams import Stream
from lumecho.evaluation.metrics import Region
from lumecho.evaluation.pictures import save_panels
from lumecho.io.writing import write
from lumecho.restoration.enhancing import enhance
from lumecho.restoration.models import default_model
from lumecho.restoration.saliency import saliency
from lumecho.workflows.batches import Job
from lumecho.workflows.processing import Sample, Setup

_NEAR = 8


def saliency_job(job: Job, setup: Setup, region: Region, model: str | None) -> dict[str, float]:
    """Write the saliency of the middle frame, and return the region's mean and how much of it came from nearby."""
    with setup.open(job) as stream:
        sample = Sample()
        for _ in sample(Stream(stream.header, stream.blocks).finite()).blocks:
            pass
    frame = sample.image
    model = model or default_model(frame)
    shares, restored = saliency(frame.values, region, model), enhance(frame, model)
    bounds = [[part.start, part.stop] for part in region]
    result = Image(shares, frame.grid, record=(*frame.record, step("saliency", model=Path(model).name, region=bounds)))
    write(job.output, result, overwrite=True)
    if job.preview:
        save_panels(
            job.preview, {"Input": frame, "Restored": restored}, job.inputs[0].name, {"Saliency": result}, region
        )
    near = tuple(slice(max(part.start - _NEAR, 0), part.stop + _NEAR) for part in region)
    return {
        "region_mean": float(restored.values[region].mean()),
        "from_within_8_pixels": float(np.abs(shares[near]).sum() / (np.abs(shares).sum() or 1)),
    }
