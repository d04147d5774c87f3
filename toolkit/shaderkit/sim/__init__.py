"""The checking simulator: runs SPIR-V on numpy arrays and reports what a GPU would hide.

`decode` turns an entry point into a tree of scalar steps (`ir`), `passes` trim it, `exec` runs it,
and the checks in `observe` subscribe to what `exec` does.
"""

from shaderkit.sim.simulator import Simulator

__all__ = ["Simulator"]
