"""Each recipe in deploy/, run for real."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from hosts import ip, need, network_of, wait_until

import daskgrn as grn

pytestmark = [pytest.mark.slow, pytest.mark.servers]

DEPLOY = Path(__file__).parents[1] / "deploy"
JOB = ["infer", "client/x.csv", "--estimator", "kde", "--method", "mrnet", "-o", "client/edges.tsv"]
# Prints the addresses at which a TLS handshake without our certificate is refused.
HANDSHAKE = """
import socket, ssl, sys
context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
for address in sys.argv[2:]:
    with socket.create_connection((sys.argv[1], address.rsplit(":", 1)[1]), 20) as plain:
        secure = context.wrap_socket(plain)
        try:
            refused = not secure.recv(1)
        except (ssl.SSLError, ConnectionError):
            refused = True
        print(address * refused)
"""
CLAIM = """
import sys, time
from daskgrn.execution.claims import claim
from daskgrn.execution.storage import Folder
with claim(Folder(sys.argv[1]), "work"):
    print("claimed", flush=True)
    time.sleep(600)
"""


@pytest.fixture
def written(tmp_path):
    """Sets up the job, and checks at the call that it wrote what threads write."""
    client = tmp_path / "client"
    client.mkdir()
    grn.simulate(genes=900, samples=600).expression.to_csv(client / "x.csv", index=False)
    grn.infer(client / "x.csv", estimator="kde", method="mrnet", output=client / "expected.tsv")

    def check():
        assert (client / "edges.tsv").read_bytes() == (client / "expected.tsv").read_bytes()
        (client / "edges.tsv").unlink()

    return check


def assert_only_tls(hosts, host, ports):
    assert ports
    refused = hosts.run(host, sys.executable, "-c", HANDSHAKE, hosts.addresses[host], *ports)
    assert set(refused.split()) == ports


def test_slurm(tmp_path, written):
    need("munged", "slurmctld", "slurmd", "sbatch")
    # A socket's path must be short.
    with tempfile.TemporaryDirectory() as state, network_of(tmp_path, "node") as hosts:
        hosts.environment |= {"SLURM_CONF": f"{state}/slurm.conf", "TMPDIR": str(tmp_path)}
        hosts.start(
            "node", Path(__file__).parent / "servers/slurm.sh", state, hosts.addresses["node"]
        )
        wait_until(lambda: len(hosts.open_ports("node")) == 2, 30)
        slurm_ports = hosts.open_ports("node")

        resources = ["--wait", "--cpus-per-task=2", "--mem=2G", "--output=job.log"]
        hosts.run(
            "node",
            "sbatch",
            *resources,
            DEPLOY / "slurm/one-node.sbatch",
            *JOB,
            "--store",
            "run.zarr",
        )
        written()
        assert "Mutual information: " in (tmp_path / "job.log").read_text()

        resources = ["--jobs", 2, "--cores", 1, "--memory", "2GB", "--interface", "eth0"]
        run, log = hosts.start(
            "node", "python", DEPLOY / "slurm/many_nodes.py", *resources, "--", *JOB
        )
        wait_until(
            lambda: len(hosts.open_ports("node") - slurm_ports) >= 5 or run.poll() is not None
        )
        assert_only_tls(hosts, "node", hosts.open_ports("node") - slurm_ports)
        assert run.wait(300) == 0, log.read_text()
        written()
        assert not list(tmp_path.glob(".daskgrn-*"))


def start_cluster(hosts):
    """Workers on hosts a and b, which cannot see the client's files. Returns the job's command."""
    hosts.run("head", DEPLOY / "tls/make-keys.sh", "keys")
    secure, address = [DEPLOY / "tls/with-keys.sh", "keys"], f"tls://{hosts.addresses['head']}:8786"
    hidden = {"hiding": hosts.folder / "client"}
    hosts.environment |= {"DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL": "10s"}
    _, log = hosts.start("head", *secure, "scheduler", hosts.addresses["head"], **hidden)
    for host in "ab":
        hosts.start(host, *secure, "worker", address, "--nthreads", 1, **hidden)
    wait_until(lambda: log.read_text().count("Register worker") == 2)
    return [*secure, "daskgrn", *JOB, "--scheduler", address]


def test_tls_across_hosts_with_one_cut_off(tmp_path, written):
    need("openssl")
    with network_of(tmp_path, "head", "a", "b", "user") as hosts:
        job = start_cluster(hosts)
        for host in ("head", "a", "b"):
            assert_only_tls(hosts, host, hosts.open_ports(host))
        refusal = hosts.run("user", *job, "--store", "client/run.zarr", status=2)
        assert "cannot see" in refusal and not (tmp_path / "client/run.zarr/mi").exists()

        run, log = hosts.start("user", *job)
        wait_until(lambda: "Mutual information: " in log.read_text() or run.poll() is not None)
        hosts.cut_off("b")
        assert run.poll() is None and not hosts.open_ports("user")
        assert run.wait(300) == 0, log.read_text()
        written()


def start_s3(hosts):
    """A server with one bucket on the host s3. Later commands get its address and credentials."""
    credentials = {"accessKey": "test", "secretKey": "test"}
    user = {
        "name": "test",
        "credentials": [credentials],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (hosts.folder / "s3.json").write_text(json.dumps({"identities": [user]}))
    server = hosts.addresses["s3"]
    hosts.environment |= {
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": "us-east-1",
        "FSSPEC_S3_ENDPOINT_URL": f"http://{server}:8333",
    }
    options = [f"-ip={server}", "-dir=.", "-s3", "-s3.config=s3.json"]
    hosts.start("s3", "weed", "server", *options, "-master.volumeSizeLimitMB=64")
    wait_until(lambda: any(port.endswith(":8333") for port in hosts.open_ports("s3")))
    hosts.run("user", "python", "-c", "import s3fs; s3fs.S3FileSystem().mkdir('bucket')")


def test_a_claim_on_s3_outlives_an_outage(tmp_path):
    need("weed")
    grn.simulate(genes=20).write(tmp_path)
    job = ["daskgrn", "infer", "expression.tsv", "-o", "edges.tsv", "--store", "s3://bucket/run"]
    with network_of(tmp_path, "user", "s3") as hosts:
        start_s3(hosts)
        hosts.environment |= {"AWS_MAX_ATTEMPTS": "1"}
        _, log = hosts.start("user", "python", "-c", CLAIM, job[-1])
        wait_until(log.read_text)
        route = ("unreachable", hosts.addresses["s3"])
        ip("-n", hosts.space("user"), "route", "add", *route)
        failure = hosts.run("user", *job, status=1)
        assert "Cannot use s3://bucket/run" in failure and "Traceback" not in failure
        time.sleep(5)
        ip("-n", hosts.space("user"), "route", "delete", *route)
        assert "Another run" in hosts.run("user", *job, status=2)
        assert "bucket's name" in hosts.run("user", *job[:-1], "s3://no_bucket/run", status=1)
        hosts.environment |= {"AWS_SECRET_ACCESS_KEY": "wrong"}
        assert "credentials" in hosts.run("user", *job, status=2)


def test_a_store_on_s3_resumes(tmp_path, written):
    need("openssl", "weed")
    with network_of(tmp_path, "head", "a", "b", "user", "s3") as hosts:
        start_s3(hosts)
        job = [*start_cluster(hosts), "--store", "s3://bucket/run.zarr"]

        run, log = hosts.start("user", *job)
        wait_until(lambda: "Mutual information: " in log.read_text() or run.poll() is not None)
        time.sleep(1)
        assert run.poll() is None, log.read_text()
        run.kill()
        assert "already in the store" in hosts.run("user", *job)
        written()
        assert "verified" in hosts.run("user", "daskgrn", "status", "s3://bucket/run.zarr")


def test_a_disk_that_really_fills(tmp_path, written, daskgrn):
    need("mount")
    (disk := tmp_path / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=12m", "none", disk], check=True)
    try:
        job = [*JOB, "--store", "disk/run.zarr"]
        command = [sys.executable, "-m", "daskgrn", *job]
        with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as run:
            wait_until(lambda: any(disk.glob("run.zarr/mi/c/*/*")))
            subprocess.run(
                ["dd", "if=/dev/zero", f"of={disk}/filler", "bs=1M"], capture_output=True
            )
            assert "is full" in run.communicate()[1] and run.returncode == 1
        (disk / "filler").unlink()
        assert "already in the store" in daskgrn(*job).stderr
        written()
    finally:
        subprocess.run(["umount", disk], check=True)
