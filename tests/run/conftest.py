from pathlib import Path

import pytest

from shaderkit.toolchain.folders import conda_prefix


@pytest.fixture
def layer_log(project, monkeypatch):
    """Turns Vulkan's validation layers on for new workers. They create this file as they load."""
    manifests = [p / "share/vulkan/explicit_layer.d" for p in (conda_prefix(), Path("/usr"))]
    log = project.root / "layers.log"
    project.write(
        "vk_layer_settings.txt",
        f"""\
        khronos_validation.debug_action = VK_DBG_LAYER_ACTION_LOG_MSG
        khronos_validation.log_filename = {log}
        khronos_validation.report_flags = error,warn
        khronos_validation.validate_sync = true
        """,
    )
    monkeypatch.setenv("VK_LAYER_PATH", str(next(filter(Path.is_dir, manifests))))
    monkeypatch.setenv("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation")
    monkeypatch.setenv("VK_LAYER_SETTINGS_PATH", str(project.root))
    return log
