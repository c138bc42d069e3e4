"""Running a `Task`: in this process, on several devices of this machine, or on several machines."""

import logging
import os
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import lightning
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment, TorchElasticEnvironment
from lightning.pytorch.strategies import DDPStrategy

from lumecho.core.errors import InputError
from lumecho.core.machine import usable_cores
from lumecho.training.checkpoints import SafeCheckpoints
from lumecho.training.optimisers import has_bfloat16
from lumecho.training.task import Task

_MOST_WORKERS = 8


class _LocalDDP(DDPStrategy):
    """Processes of one machine that meet through a file and talk over loopback, so no port is open to others."""

    def __init__(self, meeting: Path, *, in_turns: bool) -> None:
        super().__init__(start_method="spawn", find_unused_parameters=in_turns)
        self.meeting = meeting.as_uri()

    def setup_distributed(self) -> None:
        self.set_world_ranks()
        if sys.platform != "win32":
            for name in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
                os.environ[name] = "lo0" if sys.platform == "darwin" else "lo"
        backend = self._get_process_group_backend()
        torch.distributed.init_process_group(backend, self.meeting, world_size=self.world_size, rank=self.global_rank)
        super().setup_distributed()


def launched() -> int:
    """Return how many processes ``torchrun`` has started for this run, or 0 without it."""
    return int(os.environ["WORLD_SIZE"]) if TorchElasticEnvironment.detect() else 0


@contextmanager
def shared_cores(workers: int | None, devices: int, gpu: str | None, *, costly: bool) -> Iterator[int]:
    """Yield the number of processes that make each device's batches, and keep PyTorch off their cores."""
    cores, threads = usable_cores() // devices, torch.get_num_threads()
    if workers is None:
        workers = min(cores - 1 if gpu else cores // 2, _MOST_WORKERS) if costly and cores > 1 else 0
        torch.set_num_threads(min(max(usable_cores() - workers, 1), threads) if workers else threads)
    try:
        yield workers
    finally:
        torch.set_num_threads(threads)


def fit(task: Task, devices: int, gpu: str | None) -> None:
    """Run the task to its end, on the CPU or on GPUs from `gpu` on."""
    devices = int(os.environ["LOCAL_WORLD_SIZE"]) if launched() else devices
    device, settings, first = "cuda" if gpu else "cpu", task.settings, torch.device(gpu or "cpu").index or 0
    if gpu and first + devices > torch.cuda.device_count():
        raise InputError(f"{devices} devices from {gpu} are more than this machine's {torch.cuda.device_count()} GPUs")
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(), tempfile.TemporaryDirectory(prefix="lumecho-") as scratch:
        warnings.filterwarnings("ignore", module="lightning")
        strategy: DDPStrategy | str = "auto"
        if launched():
            strategy = DDPStrategy(find_unused_parameters=task.trainee.in_turns)
        elif devices > 1:
            strategy = _LocalDDP(Path(scratch) / "meeting", in_turns=task.trainee.in_turns)
        trainer = lightning.Trainer(
            accelerator=device,
            devices=list(range(first, first + devices)) if gpu else devices,
            num_nodes=max(launched() // devices, 1),
            strategy=strategy,
            precision="bf16-mixed" if settings.precision == "auto" and has_bfloat16(device) else "32-true",
            max_epochs=settings.epochs,
            gradient_clip_val=1.0,
            plugins=[SafeCheckpoints(), TorchElasticEnvironment() if launched() else LightningEnvironment()],
            default_root_dir=scratch,
            use_distributed_sampler=False,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        trainer.fit(task, ckpt_path=task.checkpoint if task.outcome.history else None)
