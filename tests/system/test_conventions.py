"""What shaderkit would install, load and print on other systems."""

import tomllib
from pathlib import PureWindowsPath

import pytest
from packaging.requirements import Requirement

from shaderkit import system
from shaderkit.backends.environments import environments
from shaderkit.backends.registry import REGISTRY
from shaderkit.commands.doctor import Item
from shaderkit.compile.export.filenames import among
from shaderkit.errors import ToolError
from shaderkit.model.source import Revision
from shaderkit.toolchain import installers
from shaderkit.toolchain.children import ending
from support import REPOSITORY


@pytest.mark.parametrize(
    ("platform", "machine", "release", "python", "left_out"),
    [
        ("linux", "x86_64", "6.1.0-24.1-amd64", "3.11", "pywin32"),
        ("linux", "aarch64", "5.15.167.4-microsoft-standard-WSL2", "3.14", "pywin32"),
        ("linux", "x86_64", "6.8.0", "3.15", "pywin32 slangpy"),
        ("win32", "AMD64", "2022Server", "3.12", ""),
        ("win32", "ARM64", "11", "3.12", "moderngl slangpy"),
        ("darwin", "arm64", "25.0.0", "3.13", "moderngl pywin32"),
        ("darwin", "arm64", "27.2.0", "3.13", "moderngl pywin32"),
        ("darwin", "arm64", "24.6.0", "3.13", "moderngl pywin32 slangpy"),
        ("darwin", "arm64", "20.1.0", "3.11", "moderngl pywin32 slangpy"),
        ("darwin", "x86_64", "25.0.0", "3.13", "moderngl pywin32 slangpy"),
    ],
)
def test_pip_is_asked_for_no_package_without_a_wheel(platform, machine, release, python, left_out):
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    there = {
        "sys_platform": platform,
        "platform_machine": machine,
        "platform_release": release,
        "python_version": python,
    }
    marked = (each for each in map(Requirement, project["dependencies"]) if each.marker)
    assert [each.name for each in marked if not each.marker.evaluate(there)] == left_out.split()


def test_without_slangpy_only_slang_is_missing(project, tmp_path):
    project.write("site/sitecustomize.py", "import sys; sys.modules['slangpy'] = None")
    project.write("a.slang", '[shader("compute")] [numthreads(1, 1, 1)] void main() {}')
    project.write("b.comp", "layout(local_size_x = 1) in; void main() {}")
    env = {"PYTHONPATH": str(project.root / "site"), "SHADERKIT_CACHE": str(tmp_path / "cold")}
    slang, glsl = project.run("compile", "a.slang", "b.comp", "-t", "spirv", env=env).results
    assert (slang["status"], glsl["status"]) == ("error", "pass")
    assert slang["reason"].startswith("slang is not installed. Run `pip install slangpy`")
    assert "macOS 26" in slang["reason"]


@pytest.fixture
def machine(project, monkeypatch):
    """Takes the system's name, and the only programs on its path."""

    def become(name, *programs):
        monkeypatch.setattr(system, "NAME", name)
        for variable in ("PATH", "HOME", "SHADERKIT_TOOLS"):
            monkeypatch.setenv(variable, str(project.root))
        for variable in ("MAMBA_EXE", "CONDA_EXE", "VK_DRIVER_FILES", "VK_ICD_FILENAMES"):
            monkeypatch.delenv(variable, raising=False)
        for program in programs:
            project.write(program, "").chmod(0o700)

    return become


@pytest.mark.parametrize(
    ("name", "manager", "packages"),
    [
        ("macOS", "brew", "install glslang molten-vk vulkan-loader"),
        ("macOS", "mamba", "conda-forge glslang moltenvk libvulkan-loader"),
        ("Windows", "conda.exe", "conda-forge glslang mesa-lavapipe libvulkan-loader"),
    ],
)
def test_setup_names_each_systems_packages(machine, name, manager, packages):
    machine(name, manager)
    (step,) = installers.package_steps(["glslang", *installers.offered_drivers().values()])
    assert step.command[0].endswith(manager)
    assert " ".join(step.command).endswith(packages)


def test_setup_on_windows_without_conda(machine):
    machine("Windows", "rustup.exe", "pacman.exe", "conda.bat")
    assert installers.offered_drivers() == {}
    (step,) = installers.naga_steps()
    assert step.command[1:7] == ["run", "--install", "1.87", "cargo", "install", "naga-cli"]
    with pytest.raises(ToolError, match="Install micromamba"):
        installers.package_steps(["glslang"])


def test_vulkan_is_looked_for_where_each_system_keeps_it(machine, project):
    machine("macOS")
    (installed,) = environments(REGISTRY["vulkan"], None)
    assert "/opt/homebrew/lib" in installed.variables["DYLD_FALLBACK_LIBRARY_PATH"].split(":")
    machine("Windows")
    manifest = project.write("conda/Library/share/vulkan/icd.d/lvp_icd.x86_64.json", "")
    installed, own = environments(REGISTRY["vulkan"], None)
    assert (installed.variables, own.variables) == ({}, {"VK_DRIVER_FILES": str(manifest)})
    assert own.libraries == (
        ("vulkan-1.dll", str(project.root / "conda/Library/bin/vulkan-1.dll")),
    )


@pytest.mark.parametrize(("name", "is_needed"), [("Linux", True), ("macOS", False)])
def test_doctor_demands_opengl_only_where_it_can_be_had(machine, name, is_needed):
    machine(name)
    assert Item("Backends", "opengl", "", present=False).is_needed == is_needed
    assert Item("Compilers", "naga", "", present=False).is_needed


def test_commands_are_quoted_for_the_systems_shell(machine):
    words = ["check", "my shaders/a.comp", "-D", "T=vec<f32>", "--against", "HEAD^", 'S="x"']
    machine("Windows")
    assert system.command_line(words) == (
        r'check "my shaders/a.comp" -D "T=vec<f32>" --against "HEAD^" "S=\"x\""'
    )
    machine("macOS")
    assert system.command_line(words).startswith("check 'my shaders/a.comp' -D 'T=vec<f32>' ")


def test_a_windows_exception_is_named():
    assert ending(0xC0000005) == "died of STATUS_ACCESS_VIOLATION"
    assert ending(0xC000001D) == "died of exception 0xC000001D"
    assert ending(3) == "exited (3)"


def test_sources_on_other_drives_stay_apart():
    sources = [PureWindowsPath(each, "src/a.comp") for each in ("C:/", "D:/", "//host/share/")]
    revision = Revision("main", PureWindowsPath("C:/temp"))
    copies = [revision.path(source) for source in sources]
    assert len(set(copies)) == len({among("a", source, sources) for source in sources}) == 3
    assert all(copy.is_relative_to(revision.folder) for copy in copies)
    assert [PureWindowsPath(revision.today(copy)) for copy in copies] == sources
