"""An actor between a command and its workers: Ray Train hands the command nothing until a run has ended."""

from typing import Any


class Mailbox:
    def __init__(self) -> None:
        self.latest: dict[int, Any] = {}
        self.begun = self.stopping = False

    def post(self, sender: int, message: Any) -> None:
        self.latest[sender] = message

    def take(self) -> dict[int, Any]:
        """The last message of each sender since the last call."""
        taken, self.latest = self.latest, {}
        return taken

    def stop(self) -> None:
        self.stopping = True

    def is_stopping(self) -> bool:
        return self.stopping

    def begin(self) -> bool:
        """A worker's first call. Returns whether it is still wanted."""
        self.begun = True
        return not self.stopping

    def has_begun(self) -> bool:
        return self.begun


def open_mailbox() -> Any:
    """On the command's node, so that it outlives the workers' nodes."""
    import ray

    here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    return ray.remote(num_cpus=0, label_selector=here)(Mailbox).remote()
