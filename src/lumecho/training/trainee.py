"""What the one training loop trains: a model with its objective."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

Loss = Callable[[Any, Any], Tensor]


class Trainee(nn.Module):
    """A `model` that learns by one `objective`. Objectives with further networks extend it.

    Attributes
    ----------
    in_turns
        Its steps train different networks, in stages that must all run.
    judge
        Scores held-out data, if not the objective.
    must_improve
        The model that it starts from is kept unless an epoch scores better.
    """

    in_turns = False

    def __init__(self, model: Any, objective: Loss, *, judge: Loss | None = None, must_improve: bool = False) -> None:
        super().__init__()
        self.model, self.objective, self.judge, self.must_improve = model, objective, judge, must_improve

    def score(self, batch: Any) -> Tensor:
        """Return the loss by which held-out data judges it."""
        return (self.judge or self.objective)(self.model, batch)

    def loss(self, batch: Any, step: int, done: float) -> Tensor:
        """Return what this step minimises, when a share `done` of the run lies behind."""
        return self.objective(self.model, batch) if self.judge else self.score(batch)

    def further_groups(self, rate: float) -> list[dict[str, Any]]:
        """Return the optimiser's groups beside the model's."""
        return []
