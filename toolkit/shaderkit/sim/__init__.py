"""The checking simulator: runs SPIR-V on numpy arrays and reports what a GPU would hide.

`translate` turns an entry point into a tree of scalar steps (`ir`), `promote` and `optimize` trim
it, and `control` runs it on cohorts of invocations, with the checks inside its memory accesses.
"""

from shaderkit.sim.simulator import Simulator

__all__ = ["Simulator"]
