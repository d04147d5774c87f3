"""The `limit` check, which needs only a plan."""

from shaderkit.files import shown
from shaderkit.model.launching import too_many_groups
from shaderkit.model.plan import Plan
from shaderkit.model.result import Finding


def over_limit(plan: Plan) -> Finding | None:
    for step in plan.passes:
        if message := too_many_groups(step.entry, step.groups):
            return Finding("limit", message, file=shown(step.place.file), line=step.place.line)
    return None
