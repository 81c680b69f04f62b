import inspect
import json
import re
import signal
import socket
import subprocess
import sys
import threading

import pytest

import kernfit


def program(*arguments):
    command = [sys.executable, "-m", "kernfit", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8")


def test_check_gives_the_programs_json_as_an_object(sample):
    report = kernfit.check(sample, gpus=["H100", "RTX 5090"], driver="570")
    assert report.verdict == "fails" and report.verdict is kernfit.Verdict.FAILS
    assert [result.verdict for result in report.results] == ["native", "fails"]
    assert report.results[0].packages[0].name == "sample-ops"
    assert (report.findings[0].rule, report.findings[0].severity) == ("no-code-for-gpu", "error")
    assert not report and report.status == 1
    printed = program("check", sample, "--gpu", "H100,RTX 5090", "--driver", "570", "--format", "json")
    assert (printed.returncode, json.loads(printed.stdout)) == (1, report.to_dict())
    assert str(report) == program("check", sample, "--gpu", "H100,RTX 5090", "--driver", "570").stdout
    assert "fails" in report._repr_markdown_()


def test_one_item_will_do_for_a_list(sample):
    assert kernfit.check([str(sample)], gpus=("4090",), driver="570") == kernfit.check(sample, gpus=4090, driver=570)


def test_the_other_commands(sample, tmp_path):
    found = kernfit.find(["torch", "torchvision"], gpus="P100", python="3.11", platform="linux", offline=True)
    assert [(pin.name, pin.version) for pin in found.pins] == [("torch", "2.7.1"), ("torchvision", "0.22.1")]
    assert {gpu.architecture: gpu.verdict for gpu in kernfit.support(sample).rows[0].gpus}["sm_90"] == "native"
    assert "gfx942" in {code.target for file in kernfit.inspect(sample).files for code in file.code}
    assert kernfit.plan(["A100", "H100"], toolkit="12.8", emit="torch").emitted.strip() == "8.0;9.0"
    slimmed = kernfit.slim(sample, tmp_path, gpus="H100")
    assert slimmed.bytes_after < slimmed.bytes_before
    assert "sm_75" in kernfit.diff(sample, next(tmp_path.glob("*.whl"))).lost_gpus


def test_each_error_has_its_class(sample):
    for error, cause, arguments in [
        (kernfit.GpuError, "H1000", {"gpus": "H1000"}),
        (kernfit.UsageError, "newest", {"gpus": "H100", "driver": "newest"}),
        (kernfit.ConfigError, "missing.toml", {"gpus": "H100", "config": "missing.toml"}),
    ]:
        with pytest.raises(error, match=cause):
            kernfit.check(sample, **arguments)
        assert issubclass(error, kernfit.Error)
    with pytest.raises(kernfit.InputError, match=r"missing\.whl") as caught:
        kernfit.check([sample, "missing.whl"], gpus="H100")
    assert caught.value.report.results[0].packages[0].verdict == "native"
    with pytest.raises(kernfit.UsageError, match="empty"):
        kernfit.check([], gpus="H100")


@pytest.mark.parametrize("command", ["check", "find", "support", "inspect", "diff", "plan", "slim"])
def test_every_flag_is_a_keyword(command):
    flags = set(re.findall(r"^ +(?:-\w, )?--([\w-]+)", program(command, "--help").stdout, re.MULTILINE))
    keywords = set(inspect.signature(getattr(kernfit, command)).parameters)
    refused = {"no-deps", "extra", "no-group"} if command == "find" else set()
    # Python reserves the word "try".
    names = {re.sub("^try$", "try-loading", flag).replace("-", "_") for flag in flags - {"help", "format"} - refused}
    assert len(names) > 5 and not {name for name in names if not {name, name + "s"} & keywords}


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a signal to one process")
def test_other_threads_run_and_ctrl_c_is_answered():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        connections = []

        def interrupt_once_it_waits():
            # This thread gets here only if the call has released the GIL.
            connections.append(silent.accept())
            signal.raise_signal(signal.SIGINT)

        previous = signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=interrupt_once_it_waits, daemon=True).start()
        with pytest.raises(KeyboardInterrupt):
            kernfit.check(f"http://127.0.0.1:{silent.getsockname()[1]}/ops.whl", gpus="H100")
        signal.signal(signal.SIGINT, previous)
        connections[0][0].close()


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_examples_in_the_docs_hold(page):
    with open(page, encoding="utf-8") as file:
        examples = re.findall(r"```python\n(.*?)```", file.read(), re.DOTALL)
    assert any("assert" in example for example in examples)
    for example in examples:
        exec(example, {})
