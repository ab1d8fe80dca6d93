"""meson's install, the .deb and `codi doctor`. The builds reuse the one under test."""

import os
import re
import subprocess

import pytest
from rig import CARS, EXAMPLES, PROJECT


def output(*command, **options):
    return subprocess.check_output(command, text=True, **options)


@pytest.fixture(scope="module")
def building(codi):
    if "libcuda" in output("ldd", codi):
        pytest.skip("a build for the CPU would replace the one under test")
    # A command that is installed already must not stand in for the new one.
    path = [
        folder for folder in os.get_exec_path() if not os.path.exists(f"{folder}/codi") or "cargo" in folder
    ]
    return os.environ | {"CARGO_TARGET_DIR": str(codi.parents[1]), "PATH": os.pathsep.join(path)}


@pytest.fixture(scope="module")
def prefix(building, tmp_path_factory):
    build, prefix = tmp_path_factory.mktemp("build"), tmp_path_factory.mktemp("my prefix")
    flags = [f"--prefix={prefix}", "--libdir=lib", "-Danalytics=disabled"]
    output("meson", "setup", build, PROJECT, *flags, env=building)
    output("meson", "install", "-C", build, env=building)
    assert "no work to do" in output("ninja", "-n", "-C", build)
    return prefix


def test_the_installed_plugin_and_command_count(prefix, tmp_path):
    found = os.environ | {"GST_PLUGIN_PATH": f"{prefix}/lib/gstreamer-1.0", "GST_REGISTRY": f"{tmp_path}/r"}
    pipeline = "filesrc location=lot.jpg ! jpegdec ! codicount scene-file=lot.toml ! fakesink"
    examples = prefix / "share/doc/gst-codi/examples"
    assert f"count=(uint){CARS}" in output("gst-launch-1.0", "-m", *pipeline.split(), cwd=examples, env=found)
    report = output(prefix / "bin/codi", "doctor", env=found)
    assert f"ok      The plugin, {prefix}" in report and "codi-small loads" in report


def test_the_manual_page_and_the_completions_name_the_flags(prefix):
    page = output("man", "--warnings", "-l", prefix / "share/man/man1/codi.1", stderr=subprocess.STDOUT)
    assert "CODI MODEL FETCH" in page and "--scene-file" in page and "troff" not in page
    script = (
        'source "$0"; COMP_WORDS=(codi count --sce) COMP_CWORD=2; _codi codi --sce count; echo $COMPREPLY'
    )
    assert (
        output("bash", "-c", script, prefix / "share/bash-completion/completions/codi.bash")
        == "--scene-file\n"
    )


def test_the_package_has_its_files_and_dependencies(building, tmp_path):
    output(PROJECT / "scripts/build-deb", "-Danalytics=disabled", cwd=tmp_path, env=building)
    version = re.search(r"version: '(.*?)'", (PROJECT / "meson.build").read_text())[1]
    (package,) = tmp_path.glob(f"gst-codi_{version}_*.deb")
    depends = output("dpkg-deb", "--field", package, "Depends")
    assert all(name in depends for name in ["libc6 (>=", "libgstreamer1.0-0 (>=", "libpangocairo", "-good"])
    output("dpkg-deb", "--extract", package, tmp_path)
    assert list(tmp_path.glob("usr/lib/*/gstreamer-1.0/libgstcodi.so"))
    assert f": {CARS}" in output(tmp_path / "usr/bin/codi", "count", EXAMPLES / "lot.jpg")


def test_the_doctor_names_what_a_bare_machine_lacks(codi, tmp_path):
    (tmp_path / "libgstcodi.so").write_text("not a library")
    (tmp_path / "fonts.conf").write_text("<fontconfig/>")
    bare = os.environ | {
        "GST_PLUGIN_SYSTEM_PATH": str(tmp_path),
        "GST_PLUGIN_PATH": "",
        "GST_REGISTRY": str(tmp_path / "registry"),
        "FONTCONFIG_FILE": str(tmp_path / "fonts.conf"),
    }
    command = [codi, "doctor", "absent.safetensors"]
    outcome = subprocess.run(command, env=bare, check=False, capture_output=True, text=True)
    assert outcome.returncode == 1
    for named in ["videoconvert", "apt install gstreamer1.0-plugins-base", "no font", "not load", "absent"]:
        assert named in outcome.stdout
