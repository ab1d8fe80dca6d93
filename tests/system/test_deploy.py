import re
import shutil
import subprocess
from pathlib import Path

import kubernetes_validate
import pytest
import yaml
from rig import EXAMPLES, PROJECT

DEPLOY = PROJECT / "deploy"


@pytest.mark.parametrize("name", ["cpu", "gpu"])
def test_a_manifest_is_valid_and_its_pods_share_the_cameras(codi, name):
    service, pods = yaml.safe_load_all((DEPLOY / f"kubernetes/{name}.yaml").read_text())
    for resource in (service, pods):
        kubernetes_validate.validate(resource, "1.34", strict=True)
    [container] = pods["spec"]["template"]["spec"]["containers"]
    command, _, *flags = container["args"]
    names = []
    for index in range(pods["spec"]["replicas"]):
        arguments = [flag.replace("$(POD_INDEX)", str(index)) for flag in flags]
        names += subprocess.check_output(
            [codi, command, EXAMPLES / "cameras.toml", "--check", *arguments]
        ).split()
    assert sorted(names) == [b"north", b"south"]
    assert f"--shard=$(POD_INDEX)/{pods['spec']['replicas']}" in flags


@pytest.mark.parametrize(("name", "recipe"), [("cpu", "Containerfile"), ("gpu", "Containerfile.cuda")])
def test_each_pod_has_a_volume_where_its_image_keeps_the_history(name, recipe):
    recipe = (DEPLOY / recipe).read_text()
    folder = dict(re.findall(r"(\w+)=(\S+)", recipe))["XDG_STATE_HOME"] + "/codi"
    assert f"VOLUME {folder}\n" in recipe
    _, pods = yaml.safe_load_all((DEPLOY / f"kubernetes/{name}.yaml").read_text())
    [container], [claim] = (
        pods["spec"]["template"]["spec"]["containers"],
        pods["spec"]["volumeClaimTemplates"],
    )
    assert {"name": claim["metadata"]["name"], "mountPath": folder} in container["volumeMounts"]


def test_the_unit_is_valid(codi, tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is not installed")
    unit = tmp_path / "codi.service"
    unit.write_text((DEPLOY / unit.name).read_text().replace("ExecStart=codi", f"ExecStart={codi}"))
    outcome = subprocess.run(["systemd-analyze", "verify", unit], check=False, capture_output=True, text=True)
    assert outcome.returncode == 0 and unit.name not in outcome.stderr


def test_the_cuda_image_keeps_compiled_kernels_where_a_pod_may_write():
    recipe = (DEPLOY / "Containerfile.cuda").read_text()
    settings = dict(re.findall(r"(\w+)=(\S+)", recipe))
    _, pods = yaml.safe_load_all((DEPLOY / "kubernetes/gpu.yaml").read_text())
    [container] = pods["spec"]["template"]["spec"]["containers"]
    writable = [mount["mountPath"] for mount in container["volumeMounts"] if not mount.get("readOnly")]
    assert any(Path(settings["CUDA_CACHE_PATH"]).is_relative_to(folder) for folder in writable)
    assert "video" in settings["NVIDIA_DRIVER_CAPABILITIES"].split(",")
    assert settings["CUDA_COMPUTE_CAP"] == "75"
