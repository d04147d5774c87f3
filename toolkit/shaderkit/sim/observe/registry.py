"""The observers that every job gets."""

from shaderkit.sim.observe.barriers import BarrierChecker
from shaderkit.sim.observe.bounds import BoundsChecker
from shaderkit.sim.observe.cost import CostCounter
from shaderkit.sim.observe.coverage import CoverageRecorder
from shaderkit.sim.observe.inputs import InputChecker
from shaderkit.sim.observe.loops import LoopWatchdog
from shaderkit.sim.observe.matrices import MatrixChecker
from shaderkit.sim.observe.observer import Observer
from shaderkit.sim.observe.races.detector import RaceDetector
from shaderkit.sim.observe.roundings import RoundingCounter
from shaderkit.sim.observe.trace.editing import EditTrial
from shaderkit.sim.observe.trace.recorder import TraceRecorder
from shaderkit.sim.observe.undefined.tracker import UndefinedTracker
from shaderkit.sim.observe.views import ViewChecker

OBSERVERS: tuple[type[Observer], ...] = (
    CostCounter,
    UndefinedTracker,
    BoundsChecker,
    BarrierChecker,
    MatrixChecker,
    RaceDetector,
    InputChecker,
    ViewChecker,
    LoopWatchdog,
    CoverageRecorder,
    RoundingCounter,
)
TRACING: tuple[type[Observer], ...] = (CostCounter, MatrixChecker, LoopWatchdog, TraceRecorder)
"""In their place for a job that is run again to be traced."""
EDITING: tuple[type[Observer], ...] = (CostCounter, MatrixChecker, EditTrial)
