"""The manual's recipe for several hosts, run from its own text on network namespaces, with made-up cases.

    sudo .venv/bin/python -m benchmarks.hosts

It needs Linux, iproute2 and openssl. One namespace has the scheduler and the run, and three have a worker each. In the
middle of a trial one worker's host dies, and later another loses its network. The results must equal a local run's.
The namespaces are joined to nothing else, and are removed at the end.
"""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import pandas as pd

from benchmarks.cluster import sleepy_study
from benchmarks.measuring import RANKSHIFT
from rankshift_assets import load_results

HOSTS = {"head": "10.0.0.1", "one": "10.0.0.2", "two": "10.0.0.3", "three": "10.0.0.4"}
HEAD, *WORKERS = HOSTS
STUDY = {
    "algorithms": ["logistic_regression", "lightgbm", "ensemble"],
    "designs": {"forward": False},
    "analysis": {"resamples": 200, "shift": False, "updating": False},
}
PATIENCE_SECONDS = 1200


def recipe():
    """The manual's script that makes the certificate, and its commands for the scheduler and a worker."""
    section = (Path(__file__).parent.parent / "docs/compute.md").read_text().partition("### Several hosts")[2]
    certificate, starting = re.findall("```sh\n(.*?)```", section, re.S)[:2]
    scheduler, worker = (line for line in starting.replace("\\\n", "").splitlines() if line.startswith("dask "))
    return certificate, scheduler, worker


def namespace(host):
    return f"rankshift-{os.getpid()}-{host}"


def ip(host, words):
    subprocess.run(["ip", "-n", namespace(host), *words.split()], check=True)


@contextlib.contextmanager
def network():
    with contextlib.ExitStack() as made:
        for host in HOSTS:
            subprocess.run(["ip", "netns", "add", namespace(host)], check=True)
            made.callback(subprocess.run, ["ip", "netns", "delete", namespace(host)], check=False)
            ip(host, "link set dev lo up")
        ip(HEAD, "link add name eth0 type bridge")
        for host in WORKERS:
            ip(HEAD, f"link add name to-{host} type veth peer name eth0 netns {namespace(host)}")
            ip(HEAD, f"link set dev to-{host} master eth0 up")
        for host, address in HOSTS.items():
            ip(host, f"address add {address}/24 dev eth0")
            ip(host, "link set dev eth0 up")
        yield


def kill(process):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@contextlib.contextmanager
def on(host, command, log, **variables):
    """A command's processes on one host. None outlives the block."""
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    with log.open("w") as output:
        process = subprocess.Popen(
            ["ip", "netns", "exec", namespace(host), "sh", "-c", command],
            env=os.environ | {"PATH": path, "HEAD": HOSTS[HEAD], "CORES": "1"} | variables,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        if process.returncode is None:
            kill(process)


def wait_until(condition, process):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if process.poll() is not None or time.monotonic() > deadline:
            raise RuntimeError(f"waited in vain on: {process.args[-1]}")
        time.sleep(0.05)


def require_tls(folder):
    """Of every port that a host opens to the others."""
    keys = f"-CAfile {folder}/cert.pem -cert {folder}/cert.pem -key {folder}/key.pem -verify_return_error"
    for host, address in HOSTS.items():
        listed = subprocess.run(["ss", "-N", namespace(host), "-Hltn"], capture_output=True, text=True, check=True)
        bound = (line.split()[3].rpartition(":") for line in listed.stdout.splitlines())
        ports = sorted({port for at, _, port in bound if not at.startswith("127.")})
        for port in ports:
            greeting = f"openssl s_client -connect {address}:{port} {keys} < /dev/null"
            with on(HEAD, greeting, folder / "handshake.log") as handshake:
                if handshake.wait(PATIENCE_SECONDS):
                    raise RuntimeError(f"port {port} of host {host} does not speak TLS")
        print(f"Host {host} has {len(ports)} port(s) open to the others, all with TLS.", flush=True)


def run_on_hosts(folder):
    certificate, scheduler, worker = recipe()
    subprocess.run(["sh", "-ec", certificate], cwd=folder, check=True, capture_output=True)
    study = sleepy_study(folder, 2, trials=12, **STUDY, compute={"cluster": f"tls://{HOSTS[HEAD]}:8786"})
    tls = {"DASK_CONFIG": str(folder / "dask.yaml")}
    command = f"{RANKSHIFT} run {study} --out {folder / 'hosts'}"
    (fits := folder / "fits").mkdir()

    def begun():
        return Counter({file.name: len(file.read_text()) for file in fits.iterdir()})

    with network(), contextlib.ExitStack() as running:
        head = running.enter_context(on(HEAD, scheduler, log := folder / "scheduler.log", **tls))
        one, _, _ = (
            running.enter_context(on(host, worker, folder / f"{host}.log", **tls, FIT_LOG=str(fits / host)))
            for host in WORKERS
        )
        wait_until(lambda: log.read_text().count("Register worker") == len(WORKERS), head)
        require_tls(folder)
        run = running.enter_context(on(HEAD, command, folder / "run.log", **tls))
        wait_until(lambda: begun()["one"] >= 2, run)
        kill(one)
        print(f"Host one died. The sleeping fits begun by then: {dict(begun())}", flush=True)
        before = begun()["two"]
        wait_until(lambda: begun()["two"] > before, run)
        ip("two", "link set dev eth0 down")
        cut_at = time.monotonic()
        print(f"Host two lost its network. Begun by then: {dict(begun())}", flush=True)
        wait_until(lambda: re.search(f"Remove worker.*{HOSTS['two']}", log.read_text()), run)
        print(f"The scheduler gave it up after {time.monotonic() - cut_at:.0f} s.", flush=True)
        if run.wait(PATIENCE_SECONDS):
            raise RuntimeError("the run failed")
        print(f"The run finished. Begun in all: {dict(begun())}", flush=True)


def searches(results):
    return [[(each["params"], each["score"]) for each in tuned["trials"]] for tuned in results.summary["tuning"]]


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        try:
            run_on_hosts(folder)
        except (RuntimeError, subprocess.SubprocessError):
            for log in folder.glob("*.log"):
                print(f"--- {log.name}\n{log.read_text()[-3000:]}", file=sys.stderr)
            raise
        study = sleepy_study(folder, 2, trials=12, **STUDY)
        subprocess.run([RANKSHIFT, "run", study, "--out", folder / "local"], check=True, capture_output=True)
        remote, local = (load_results(folder / out / "made-up") for out in ("hosts", "local"))
        pd.testing.assert_frame_equal(remote.predictions, local.predictions, check_exact=True)
        if (searches(remote), remote.verdict) != (searches(local), local.verdict):
            sys.exit("The trials or the verdict differ from a local run's.")
        trials = sum(map(len, searches(local)))
        print(f"{trials} trials, {len(local.predictions):,} risks and the verdict equal a local run's, bit for bit.")


if __name__ == "__main__":
    main()
