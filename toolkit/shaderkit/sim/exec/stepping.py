"""Runs a basic block step by step, for an observer that wants to see or change each."""

from collections.abc import Sequence
from functools import lru_cache

from shaderkit.model.behaviour import Freedom
from shaderkit.sim.exec.alu.rough import ScalarCode, function_for, use_of
from shaderkit.sim.exec.codegen import constant_value
from shaderkit.sim.exec.lanes import ActiveLanes
from shaderkit.sim.exec.machine import Machine
from shaderkit.sim.ir.nodes import COPY, Step


@lru_cache(maxsize=1 << 15)
def _function(step: Step, freedoms: frozenset[Freedom]) -> ScalarCode:
    return function_for(use_of(step), freedoms)


def run_steps(steps: Sequence[Step], machine: Machine, active: ActiveLanes) -> None:
    for step in steps:
        operands = [active[x.key] if x.key else constant_value(x) for x in step.operands]
        if step.op == COPY:
            results = operands
        elif isinstance(step.op, str):
            results = [_function(step, machine.freedoms)(*operands)]
        else:
            results = machine.handlers[step](active, *operands)
            results = results if step.results else []  # a load whose value nothing uses
        for register, value in zip(step.results, results, strict=True):
            active[register.key] = value
        for notify in machine.events.step_ran:
            notify(step, active, operands, results)
