"""What Lightning is told about the processes of a run."""

import os

import torch
from lightning.fabric.plugins.environments import ClusterEnvironment, SLURMEnvironment

from echocast.training.engine.launch import Launch, find_launch


class LaunchedEnvironment(ClusterEnvironment):
    """A `Launch` as Lightning reads it, so that both count the processes in one way.

    Lightning's own detection refuses `srun -n 2`, and takes a job that `salloc` has named
    "interactive" for one process, so that each of its tasks starts further processes.
    """

    def __init__(self, launch: Launch) -> None:
        self._launch = launch

    @staticmethod
    def detect() -> bool:
        return find_launch() is not None

    @property
    def creates_processes_externally(self) -> bool:
        return True

    @property
    def main_address(self) -> str:
        first_host = SLURMEnvironment.resolve_root_node_address(self._launch.hosts)
        return os.environ.get("MASTER_ADDR", first_host)

    @property
    def main_port(self) -> int:
        return int(os.environ.get("MASTER_PORT", self._launch.port))

    def world_size(self) -> int:
        return self._launch.world_size

    def global_rank(self) -> int:
        return self._launch.rank

    def local_rank(self) -> int:
        return self._launch.local_rank

    def node_rank(self) -> int:
        return self._launch.node_rank

    def set_world_size(self, size: int) -> None:
        """The launcher has decided. Lightning's figure assumes as many tasks on every machine."""

    def set_global_rank(self, rank: int) -> None:
        """The launcher has decided."""


def process_group_backend(device: torch.device) -> str:
    """NCCL between GPUs where torch has it. On Windows it has not, and Gloo serves GPUs too."""
    return "nccl" if device.type == "cuda" and torch.distributed.is_nccl_available() else "gloo"
