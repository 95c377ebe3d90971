"""Where a training keeps its progress after each epoch, and whether it may go on from there."""

import logging
from dataclasses import asdict, dataclass

from forgery_ray import storage
from forgery_ray.errors import UsageError
from forgery_ray.training.curves import write_events
from forgery_ray.training.state import Identity, TrainingState, checkpoint_header

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Checkpoint:
    uri: str
    curves: str
    identity: Identity

    def admit(self, epochs: int) -> None:
        """Refuse one that a run of this length, recipe and data cannot go on from."""
        if not storage.is_file(self.uri):
            return
        remedy = "pass --restart to discard it, or choose another output"
        try:
            header = checkpoint_header(storage.read_bytes(self.uri))
        except ValueError as error:
            raise UsageError(f"{self.uri} is damaged, or is from a newer forgery-ray; {remedy}.") from error
        for part, name in (("recipe", "recipe"), ("data", "dataset")):
            if header["identity"][part] != asdict(self.identity)[part]:
                raise UsageError(f"The checkpoint {self.uri} is from another {name}; {remedy}.")
        if (done := len(header["history"])) > epochs:
            raise UsageError(f"The checkpoint {self.uri} is already at epoch {done}; {remedy}.")
        log.info("Resuming after epoch %d.", done)

    def resume(self, state: TrainingState, epochs: int) -> None:
        """Unless it is past `epochs`, as when a study has gained an earlier stop."""
        if storage.is_file(self.uri):
            content = storage.read_bytes(self.uri)
            if len(checkpoint_header(content)["history"]) <= epochs:
                state.load_checkpoint(content)

    def save(self, state: TrainingState) -> None:
        storage.write_bytes(self.uri, state.to_checkpoint(self.identity))
        write_events(self.curves, state.history[-1])

    def delete(self) -> None:
        storage.delete(self.uri)
