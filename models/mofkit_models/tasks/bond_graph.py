"""What the tasks that need a bond graph share."""

from collections.abc import Sequence

from mofkit_models.encoders.base import Encoder
from mofkit_models.encoders.bondnet import BondNet
from mofkit_models.tasks.base import Task


class BondGraphTask(Task):
    """It works on the graph of the run's first `bondnet`."""

    @classmethod
    def unsuited(cls, encoders: Sequence[type[Encoder]]) -> str | None:
        return None if BondNet in encoders else "it reads no bond graph"

    @property
    def bondnet(self) -> tuple[str, BondNet]:
        return next((name, one) for name, one in self.encoders.items() if isinstance(one, BondNet))
