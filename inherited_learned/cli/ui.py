"""`ui`: serve MLflow's UI on this machine."""

import os
import socket
import sys
from collections.abc import Sequence

from inherited_learned.cli.common import existing_output_dir, read_options
from inherited_learned.errors import InputError
from inherited_learned.runs.storage.folder import run_folders
from inherited_learned.runs.tracking.publish import publish
from inherited_learned.runs.tracking.store import experiment_of, has_store, open_store, tracking_uri

HOST = "127.0.0.1"


def main(words: Sequence[str]) -> int:
    """Returns the exit status."""
    chosen = read_options(words, output_dir="outputs", port="5000")
    output_dir, port = existing_output_dir(chosen["output_dir"]), chosen["port"]
    uri = tracking_uri(output_dir)
    if uri.startswith("http"):
        publish(output_dir)
        print("The runs are on your tracking server. Open the address in MLFLOW_TRACKING_URI.")
        return 0
    try:
        socket.create_server((HOST, int(port))).close()
    except (OSError, ValueError, OverflowError) as error:
        raise InputError(f"Cannot listen on port {port}. Choose a free one, as in port=5001.") from error
    publish(output_dir)
    if not has_store(output_dir):
        raise InputError(f"{output_dir} has no MLflow store, and none can be made there. Run `ui` on a copy of it.")
    with open_store(output_dir) as store:
        ids = [store.existing(name) for name in {*map(experiment_of, run_folders(output_dir))}]
    page = f"http://{HOST}:{port}/#/experiments"
    if len(ids) == 1 and ids[0]:
        page += f"/{ids[0]}/runs?workflowType=machine_learning"
    print(f"Once it has started, open {page}", flush=True)
    # With MLflow's defaults the UI takes 16 processes and 2.5 GB.
    os.environ.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    options = ["--backend-store-uri", uri, "--host", HOST, "--port", port, "--workers", "1"]
    artifacts = ["--artifacts-destination", (output_dir / "mlartifacts").as_uri()]
    return os.execv(sys.executable, [sys.executable, "-m", "mlflow", "ui", *options, *artifacts])
