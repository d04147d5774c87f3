"""The simulator's effort, counted so that it is the same on every run. A unit is about a second."""

from collections.abc import Iterable

from shaderkit.sim.ir import Effect

LAUNCH = 200e-6
BATCH = 50e-6
LINK = 16e-6
TRIP = 0.5e-6
TEST = 0.6e-6
BYTE = 1e-9
"""Of a memory, for each job."""
RACE_CHECK = 15e-6
WORKGROUP_ROW, BUFFER_ROW, SUMMARY_ROW = 1.5e-9, 20e-9, 40e-9
"""Most of what workgroup memory logs is dropped unread at the next barrier."""
EXACT_RACE_CHECK = 300e-6
EXACT_RACE_ROW = 350e-9
HANDOVER, HANDOVER_ROW, HANDOVER_STEP = 200e-6, 150e-9, 1e-6

# Each of these is a fixed cost, and one for each invocation.
SHADOW = 1.5e-6, 1e-9
UNDEFINED = 40e-6, 30e-9
"""A read that gives undefined bits, with the slower arithmetic that follows."""
BAD_INDEX = 25e-6, 10e-9

_CODE = 0.4e-6
_STEP, _STEP_LANE = 0.7e-6, 0.3e-9
_EFFECT, _EFFECT_LANE = 2e-6, 1.5e-9
_SPLIT, _SPLIT_LANE = 5e-6, 2e-9


class OutOfWork(Exception):
    """The job's work limit is spent."""


def of_actions(actions: Iterable[object]) -> tuple[float, float]:
    """The fixed cost of a run of steps, and the cost for each invocation."""
    fixed, each = _CODE, 0.0
    for action in actions:
        weight = action.weight if isinstance(action, Effect) else 0
        fixed += _STEP + weight * _EFFECT
        each += _STEP_LANE + weight * _EFFECT_LANE
    return fixed, each


def of_split(registers: int) -> tuple[float, float]:
    return _SPLIT * (1 + registers / 2), _SPLIT_LANE * (1 + registers / 2)
