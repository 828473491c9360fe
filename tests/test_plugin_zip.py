"""The plugin's zip and its child process, which need no QGIS."""

import ast
import configparser
import json
import os
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pytest

import phenoscout
from plugin import child
from tools import build_plugin


def test_the_zip_keeps_the_repositorys_rules(plugin_zip):
    with zipfile.ZipFile(plugin_zip) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    assert plugin_zip.stat().st_size < 25e6
    assert {name.split("/")[0] for name in files} == {"phenoscout_qgis"}
    assert {Path(name).suffix for name in files} == {
        "",
        ".py",
        ".txt",
        ".md",
        ".toml",
        ".svg",
        ".png",
        ".json",
        ".pyi",
        ".html",
        ".css",
        ".typed",
        ".safetensors",
    }
    assert {
        "phenoscout_qgis/LICENSE",
        "phenoscout_qgis/core/phenoscout/models/starter/leaves.safetensors",
    } <= files.keys()
    for name in (name for name in files if name.endswith(".py")):
        is_core = "/core/" in name
        nodes = list(ast.walk(ast.parse(files[name], feature_version=(3, 11 if is_core else 9))))
        imported = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
        imported |= {node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level}
        packages = {module.split(".")[0] for module in imported}
        assert (
            "qgis" not in packages if is_core else packages <= {*sys.stdlib_module_names, "osgeo", "qgis"}
        ), name
        assert not packages & {"pickle", "marshal"}, name
        assert not [node for node in nodes if isinstance(node, ast.Name) and node.id in ("exec", "eval")], (
            name
        )
        assert not [node for node in nodes if isinstance(node, ast.keyword) and node.arg == "shell"], name


def test_upload_keys_come_only_from_the_build(plugin_zip, tmp_path):
    keys = []
    for path in (plugin_zip, build_plugin.build(tmp_path, {"homepage": "given"})):
        metadata = configparser.ConfigParser(interpolation=None)
        metadata.read_string(zipfile.Path(path, "phenoscout_qgis/metadata.txt").read_text(encoding="utf-8"))
        assert metadata["general"]["version"] == phenoscout.__version__
        keys.append(
            {key: metadata["general"][key] for key in build_plugin.UPLOAD_KEYS if key in metadata["general"]}
        )
    assert keys == [{}, {"homepage": "given"}]


def test_the_child_inherits_nothing_of_qgis():
    dirty = dict.fromkeys(
        ("PYTHONHOME", "PYTHONPATH", "PYTHONEXECUTABLE", "PROJ_LIB", "GDAL_DRIVER_PATH"), "x"
    )
    dirty["PATH"] = os.pathsep.join(["/opt/gis/bin", "/opt/gist", "/usr/bin"])
    dirty["LD_LIBRARY_PATH"] = os.pathsep.join(["/usr/lib/qgis", "/opt/gis", "/cuda"])
    clean = child.clean_environment(dirty | {"HOME": "h"}, ["/opt/gis", "/usr", ""])
    assert clean.pop("PATH").split(os.pathsep) == ["/opt/gist", "/usr/bin"]
    assert clean == {
        "LD_LIBRARY_PATH": "/cuda",
        "HOME": "h",
        "PYTHONUTF8": "1",
        "PYTHONSAFEPATH": "1",
        "PYTHONUNBUFFERED": "1",
    }


@pytest.mark.skipif(os.name == "nt", reason="Uses ps")
def test_cancelling_ends_a_stubborn_child_and_its_own_child():
    script = (
        "import os, signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); os.fork(); "
        "os.write(1, b'%d\\n' % os.getpid()); time.sleep(600)"
    )
    pids = []
    with pytest.raises(child.Cancelled):
        child.run([sys.executable, "-c", script], os.environ, pids.append, lambda: len(pids) == 2)
    time.sleep(0.5)
    states = subprocess.run(
        ["ps", "-o", "stat=", "-p", ",".join(pids)], capture_output=True, text=True
    ).stdout
    assert all(state.startswith("Z") for state in states.split())


def test_certificates_are_passed_on_unless_they_are_qgiss_own():
    given = {
        "SSL_CERT_FILE": "/osgeo/bin/ca.crt",
        "SSL_CERT_DIR": "/osgeo/ssl",
        "CURL_CA_BUNDLE": "/company.pem",
    }
    clean = child.clean_environment(given, ["/osgeo"])
    assert {name: clean[name] for name in given.keys() & clean.keys()} == {"CURL_CA_BUNDLE": "/company.pem"}


def test_the_repositorys_security_scans_find_nothing_in_the_zip(plugin_zip, tmp_path):
    with zipfile.ZipFile(plugin_zip) as archive:
        archive.extractall(tmp_path)

    def scan(*command):
        done = subprocess.run([sys.executable, "-m", *command, "."], cwd=tmp_path, capture_output=True)
        return json.loads(done.stdout)

    bandit = scan("bandit", "--quiet", "--format=json", "--recursive")
    assert bandit["metrics"]["_totals"]["loc"] > 10_000
    assert (bandit["errors"], bandit["results"]) == ([], [])
    assert scan("detect_secrets", "scan", "--all-files", "--no-verify")["results"] == {}
