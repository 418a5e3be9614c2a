"""Runs the tests that use RabbitMQ against servers of another Debian, which it starts and stops."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import click

from tests.faults.deployments import Cluster
from tests.faults.servers import RabbitMQ


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("debian", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.option("--cluster", is_flag=True, help="Three nodes, whose default is quorum queues.")
@click.argument("pytest_arguments", nargs=-1, type=click.UNPROCESSED)
def main(debian, cluster, pytest_arguments):
    """DEBIAN is a folder that debootstrap has filled. Its servers run under chroot, which needs root."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # So that everything is cleaned up.
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bundlehub-rabbitmq-")))
        folder.chmod(0o711)
        broker = Cluster(folder, debian) if cluster else RabbitMQ(folder / "rabbitmq", debian)
        nodes = broker.nodes if cluster else [broker]
        for node in nodes:
            stack.callback(node.close)
        broker.start()
        environment = os.environ | {"BUNDLEHUB_TEST_BROKER_URL": nodes[0].url()}
        command = [sys.executable, "-m", "pytest", "-m", "rabbitmq and not long", *pytest_arguments]
        sys.exit(subprocess.run(command, env=environment).returncode)


main()
