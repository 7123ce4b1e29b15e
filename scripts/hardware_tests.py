#!/usr/bin/env python3
"""Tests the doctor on this machine's own GPU, driver and cuDNN.

Usage: python3 hardware_tests.py DOCTOR [unittest arguments]

Copy this file and the executable to the machine. It needs nvidia-smi and a Python whose torch works on the GPU,
and no Rust, root or network.
"""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

Report = dict[str, Any]
# Less than the smallest CUDA context takes.
NOISE_MIB = 64


def printed(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def nvidia_smi(fields: str) -> list[str]:
    return printed("nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader,nounits").splitlines()


def row(report: Report, name: str) -> Report:
    return dict(next(probe for probe in report["probes"] if probe["name"] == name))


def alarms(report: Report) -> list[str]:
    return [finding["code"] for finding in report["findings"] if finding["severity"] != "info"]


class OnRealHardware(unittest.TestCase):
    doctor = ""

    def command(self, *arguments: str) -> list[str]:
        return [self.doctor, "--format", "json", "--python", sys.executable, "--framework", "torch", *arguments]

    def check(self, *arguments: str, **variables: str) -> Report:
        done = subprocess.run(self.command(*arguments), env=os.environ | variables, capture_output=True, check=False)
        return dict(json.loads(done.stdout))

    def test_the_driver_and_gpus_are_those_that_nvidia_smi_lists(self) -> None:
        facts = row(self.check("--only", "driver"), "driver")["facts"]
        self.assertTrue(facts["gpus"])
        for gpu in facts["gpus"]:
            seen = f"{facts['version']}, {gpu['name']}, {gpu['capability']}"
            self.assertIn(seen, nvidia_smi("driver_version,name,compute_cap"))

    def test_the_cudnn_is_the_one_that_torch_reports(self) -> None:
        real = printed(sys.executable, "-c", "import torch; print(*torch._C._cudnn.getRuntimeVersion(), sep='.')")
        for way in ([], ["--import", "torch"]):
            report = self.check("--skip", "gpu-run", *way)
            self.assertEqual((report["cudnn"][0]["version"], alarms(report)), (real, []))

    def test_the_convolution_gives_the_right_result(self) -> None:
        convolution = row(self.check(), "gpu-run")
        self.assertEqual(convolution["status"], "pass", convolution["summary"])

    def test_a_cudnn_without_its_precompiled_engines_does_not_fail(self) -> None:
        self.assertEqual(self.check(CUDNN_LIB_CONFIG="GRAPH_JIT_ONLY")["verdict"], "pass")

    def test_a_selection_of_no_gpu_is_found(self) -> None:
        for selection in ("", "-1", "99", "GPU-00000000"):
            self.assertEqual(alarms(self.check(CUDA_VISIBLE_DEVICES=selection)), ["gpu-hidden"], selection)

    def test_an_empty_libcuda_on_the_path_is_found_and_its_fix_is_proved(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "libcuda.so.1").touch()
            report = self.check(LD_LIBRARY_PATH=f"{folder}:{os.environ.get('LD_LIBRARY_PATH', '/nowhere')}")
        self.assertEqual(alarms(report), ["driver-shadowed"])
        self.assertTrue(report["findings"][0]["fix"]["verified"])

    def test_only_the_convolution_takes_gpu_memory(self) -> None:
        def used() -> int:
            return sum(map(int, nvidia_smi("memory.used")))

        idle = used()
        for arguments in [["--no-gpu"], ["--skip", "gpu-run"]] * 4:
            with subprocess.Popen(self.command(*arguments), stdout=subprocess.DEVNULL) as check:
                while check.poll() is None:
                    self.assertLess(used() - idle, NOISE_MIB, arguments)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    OnRealHardware.doctor = os.path.abspath(sys.argv.pop(1))
    unittest.main(verbosity=2)
