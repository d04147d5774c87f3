"""All that it takes to run a case again."""

import json
from dataclasses import dataclass, field, replace
from typing import Literal

from shaderkit.model.behaviour import Behaviour
from shaderkit.spec.kernel import Shape
from shaderkit.validate.cases.draws import ShapeBatch


@dataclass(frozen=True)
class CaseId:
    shape: Shape
    seed: int
    behaviour: Behaviour = field(default_factory=Behaviour)
    """The choices that it holds the simulator to. The rest are the schedule's to make."""
    origin: Literal["given", "saved", "example", "simplest", "edge", "drawn"] = "given"
    batch: ShapeBatch | None = None

    @property
    def key(self) -> str:
        choices = [self.behaviour.subgroup_size, sorted(self.behaviour.freedoms or ())]
        return json.dumps([self.shape, self.seed, *choices], sort_keys=True)

    def under(self, behaviour: Behaviour) -> "CaseId":
        return replace(self, behaviour=behaviour)
