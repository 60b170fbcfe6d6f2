"""Code whose results are stored: it says by its version, and not by its text, when they go out of date."""

from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, dataclass_transform

from rankshift_assets.engine.libraries import minor_versions
from rankshift_assets.engine.results import Json


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
class Versioned:
    """Every subclass is a frozen dataclass, and its fields are its settings.

    Raise `version` when the same settings and inputs could give another result. A test fails when the code that a
    class can reach has changed, until its version is raised or the change is declared harmless with `make lock`.
    """

    version: ClassVar[int]
    libraries: ClassVar[tuple[str, ...]] = ()
    """Packages whose minor version counts as this class's own does."""
    keywords_only: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclass(frozen=True, eq=False, repr=False, kw_only=cls.keywords_only)(cls)

    def _fields(self) -> dict[str, Any]:
        this: Any = self
        return {each.name: getattr(self, each.name) for each in fields(this)}

    def _own_fields(self) -> dict[str, Any]:
        return self._fields()

    def settings(self) -> Json:
        """Return the fields by name. One that is itself versioned adds its own settings."""
        found: Json = {}
        for name, value in self._own_fields().items():
            added = value.settings() if isinstance(value, Versioned) else {name: value}
            found = dict(**found, **added)  # It refuses a name that stands twice.
        return found

    def code(self) -> list[Any]:
        parts = [value.code() for value in self._own_fields().values() if isinstance(value, Versioned)]
        return [self.version, minor_versions(self.libraries), *parts]
