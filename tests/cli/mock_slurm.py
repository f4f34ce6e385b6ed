"""Mock scontrol and srun, which run a Slurm job's workers as local processes."""

from pathlib import Path

from harness import write_file

SCONTROL = """#!/bin/sh
if [ "$2" = hostnames ]; then echo node1; echo node2; exit; fi
echo "JobId=1 JobName=test"
echo "Nodes=node[1-2] CPU_IDs=0 Mem=0"
"""

SRUN = """#!/bin/sh
env > "$MOCK_SRUN_ENVIRONMENT.$$"
while [ "$1" != -- ]; do shift; done
shift
exec "$@"
"""


def install_mock_slurm(env):
    """Updates env so that sherd runs in a mock allocation of two nodes.

    Each srun saves its environment to mock-slurm/environment.PID.
    """
    directory = Path("mock-slurm").absolute()
    for name, script in (("scontrol", SCONTROL), ("srun", SRUN)):
        write_file(f"{directory}/{name}", script)
        (directory / name).chmod(0o755)
    env["PATH"] = f"{directory}:{env['PATH']}"
    env["SLURM_JOB_ID"] = "1"
    env["MOCK_SRUN_ENVIRONMENT"] = f"{directory}/environment"
