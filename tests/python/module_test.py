"""The installed wheel. Run by scripts/test-package, in an environment that has nothing else."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import unittest
from pathlib import Path

import tbquant

COMMAND = Path(sys.executable).with_name("tb-quant")
SAMPLE, CHECKPOINT = (Path(os.environ[name]) for name in ("SAMPLE", "CHECKPOINT"))


def command(*words):
    return subprocess.run([COMMAND, *words], capture_output=True, text=True, check=False)


class Module(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.output = self.folder / "out.tbm"

    def test_it_gives_the_commands_bytes_and_json(self):
        seen = []
        summary = tbquant.convert(
            SAMPLE,
            self.output,
            "int8",
            group_size=32,
            rules=["embed=keep"],
            on_progress=seen.append,
        )
        other = self.folder / "other.tbm"
        command(SAMPLE, other, "int8", "--group-size", "32", "--rule", "embed=keep")
        self.assertEqual(self.output.read_bytes(), other.read_bytes())
        self.assertEqual(summary.output_bytes, other.stat().st_size)
        self.assertEqual(seen[-1].done_bytes, SAMPLE.stat().st_size)
        self.assertEqual(
            tbquant.inspect(other), json.loads(command("inspect", other, "--json").stdout)
        )
        printed = command("verify", other, "--model", SAMPLE, "--json").stdout
        self.assertEqual(tbquant.verify(other, SAMPLE), json.loads(printed))
        self.assertFalse(tbquant.verify(other, SAMPLE, max_error=0)["ok"])

    def test_errors_are_the_commands(self):
        self.output.write_text("precious")
        with self.assertRaises(tbquant.Error) as caught:
            tbquant.convert(SAMPLE, self.output)
        self.assertIn(str(caught.exception), command(SAMPLE, self.output).stderr)

    def test_what_a_callback_raises_ends_the_conversion(self):
        with self.assertRaises(ZeroDivisionError):
            tbquant.convert(SAMPLE, self.output, on_progress=lambda _: 1 / 0)
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_other_threads_run_and_ctrl_c_stops_a_calibration(self):
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
        threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
        with self.assertRaises(KeyboardInterrupt):
            tbquant.convert(
                CHECKPOINT, self.folder / "out", method="calibrated", calibration_tokens=10**6
            )
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_the_libraries_are_the_wheels_own(self):
        tbquant.convert(
            CHECKPOINT, self.folder / "out", method="calibrated", calibration_tokens=1024
        )
        loaded = set(Path("/proc/self/maps").read_text().split())
        for library in ("libtbb", "libhwy", "libre2", "libdnnl", "libsentencepiece"):
            (path,) = (word for word in loaded if f"/{library}.so" in word)
            self.assertTrue(path.startswith(sys.prefix), path)


if __name__ == "__main__":
    unittest.main()
