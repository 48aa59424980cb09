"""Run daskgrn on workers that dask-jobqueue submits to SLURM, all connected by TLS.

    python many_nodes.py --jobs 8 --cores 32 --memory 64GB -- infer x.tsv -o edges.tsv

Start it in a folder that the nodes share: the run's own certificate is kept there while it lasts.
"""

import argparse
import sys
from pathlib import Path

from dask_jobqueue import SLURMCluster
from distributed import Client

from daskgrn.cli import main
from daskgrn.execution.scratch import scratch_folder

LOOPBACK = "127.0.0.1:0"  # Dask's HTTP pages have no TLS, and would listen on every interface.

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("--jobs", type=int, required=True, help="SLURM jobs, each with one worker")
parser.add_argument("--cores", type=int, required=True, help="threads in each job")
parser.add_argument("--memory", required=True, help="for each job, such as 64GB")
parser.add_argument("--walltime", default="04:00:00")
parser.add_argument("--queue", help="the partition")
parser.add_argument("--account")
parser.add_argument("--interface", help="the network that the nodes share, such as ib0")
parser.add_argument("command", nargs="+", help="daskgrn's arguments, after --")
options = vars(parser.parse_args())
jobs, command = options.pop("jobs"), options.pop("command")

with (
    scratch_folder(Path.cwd()) as private_folder,
    SLURMCluster(
        **options,
        processes=1,
        security=True,
        shared_temp_directory=str(private_folder),
        scheduler_options={"dashboard": False, "dashboard_address": LOOPBACK},
        worker_extra_args=["--no-dashboard", "--dashboard-address", LOOPBACK],
        job_script_prologue=['export NUMBA_CACHE_DIR="${TMPDIR:-/tmp}/daskgrn-kernels-$UID"'],
    ) as cluster,
    Client(cluster) as client,
):
    cluster.scale(jobs=jobs)
    print(f"Waiting for the first of {jobs} jobs to start.", file=sys.stderr)
    client.wait_for_workers(1)
    sys.argv[1:] = command
    main()
