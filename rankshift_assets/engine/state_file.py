"""A small JSON file in which a process keeps a typed record for its next start."""

from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import ValidationError

from rankshift_assets.engine.files import atomic_write
from rankshift_assets.engine.results import Result, write_json

State = TypeVar("State", bound=Result)


@dataclass(frozen=True)
class StateFile(Generic[State]):
    path: Path
    state_type: type[State]

    def read(self) -> State | None:
        """Return the stored record, or None if the file is absent or damaged."""
        try:
            return self.state_type.model_validate_json(self.path.read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def write(self, state: State) -> None:
        """Replace the stored record in one step, so that a crash leaves either the old record or the new one."""
        with atomic_write(self.path) as draft:
            write_json(draft, state)
