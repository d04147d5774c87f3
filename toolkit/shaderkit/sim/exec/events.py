"""What observers can subscribe to. An event that has no subscriber is an empty loop."""

from collections.abc import Callable, Sequence

from shaderkit.sim.exec.access import BadIndex, BoundAccess
from shaderkit.sim.exec.codegen import CompiledBlock
from shaderkit.sim.exec.lanes import ActiveLanes
from shaderkit.sim.exec.values import LaneData, Undefined
from shaderkit.sim.ir.lines import Line
from shaderkit.sim.ir.matrices import Tangled
from shaderkit.sim.ir.nodes import If, LabeledBlock, Loop, Step
from shaderkit.sim.ir.operations import Barrier, ReadRegister
from shaderkit.sim.ir.types import Variable

Rerun = Callable[[ActiveLanes], ActiveLanes | None]


class Events:
    def __init__(self) -> None:
        self.batch_started: list[Callable[[], None]] = []
        self.batch_ended: list[Callable[[], None]] = []
        self.launch_ended: list[Callable[[], None]] = []
        """Also when it is cut short."""
        self.suspended: list[Callable[[], Callable[[], None]]] = []
        """Other workgroups of the batch overtake those that run. Gives what to call afterwards."""

        self.linked: list[Callable[[Step], None]] = []
        """An operation is about to run for the first time in this launch."""
        self.bound: list[Callable[[BoundAccess], None]] = []
        """So is an access: the moment to subscribe to its reads and writes."""
        self.bad_index: list[Callable[[BadIndex], LaneData | None]] = []
        """May give origins, which make what a read gives undefined."""
        self.declared: list[Callable[[Variable], None]] = []
        self.undefined_read: list[
            Callable[[ReadRegister, Line | None, ActiveLanes, Undefined], LaneData]
        ] = []
        """A variable in a register holds undefined bits. Gives the value to go on with."""
        self.undefined_result: list[
            Callable[[Step, ActiveLanes, Sequence[LaneData]], LaneData]
        ] = []
        """The condition of an `UndefinedIf` holds somewhere. Gives the value to go on with."""
        self.barrier: list[Callable[[Barrier, Line | None, ActiveLanes], None]] = []
        self.tangled: list[
            Callable[[Tangled, Line | None, ActiveLanes, Sequence[LaneData]], None]
        ] = []

        self.block_ran: list[Callable[[CompiledBlock, ActiveLanes], None]] = []
        self.step_ran: list[
            Callable[[Step, ActiveLanes, Sequence[LaneData], Sequence[LaneData]], None]
        ] = []
        """With its operands and results. Blocks run far slower while this has a subscriber."""
        self.branched: list[Callable[[If, ActiveLanes, LaneData], None]] = []
        self.varying_branch: list[Callable[[], None]] = []
        self.diverged: list[Callable[[ActiveLanes, int], None]] = []
        """The lanes took several paths, which changed this many registers."""
        self.undefined_branch: list[Callable[[If, ActiveLanes, Undefined, Rerun], None]] = []
        self.selected: list[Callable[[If | LabeledBlock, ActiveLanes, list[int]], None]] = []
        """A node that only selects values has set these registers."""
        self.next_trip: list[Callable[[Loop, ActiveLanes, int], None]] = []
        self.loop_ended: list[Callable[[Loop, int], None]] = []
