"""The base class of code whose results are stored, and which therefore has to say when they go out of date."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, ClassVar, dataclass_transform

from rankshift_assets.engine.libraries import minor_versions
from rankshift_assets.engine.results import Json

PACKAGE = Path(__file__).parent.parent
SOURCE_SUFFIXES = (".py", ".sql", ".jinja", ".css")


def source_digest(*, without: Collection[str], package: Path = PACKAGE) -> str:
    """Return a checksum of the package's source files, leaving out the top-level folders named in `without`."""
    checksum = hashlib.sha256()
    for path in sorted(package.rglob("*")):
        relative = path.relative_to(package)
        if path.suffix in SOURCE_SUFFIXES and relative.parts[0] not in without and not path.name.startswith("."):
            checksum.update(relative.as_posix().encode())
            checksum.update(path.read_bytes())
    return checksum.hexdigest()[:24]


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
class Versioned:
    """Code with a version. Every subclass becomes a frozen dataclass, whose fields are its settings."""

    version: ClassVar[int | str]
    """The version of the class's code.

    Stored results of another version are not reused. It must change whenever the same settings and inputs could give
    another result. For costly work it is a number that is raised by hand, and a test fails after a change to the code
    until `make lock` has been run. For cheap work it is a checksum of the source files, from `source_digest`.
    """
    libraries: ClassVar[tuple[str, ...]] = ()
    """The packages for which a new minor version, such as 2.4 after 2.3, also outdates the stored results."""
    keywords_only: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclass(frozen=True, eq=False, repr=False, kw_only=cls.keywords_only)(cls)

    def _fields(self) -> dict[str, Any]:
        instance: Any = self
        return {declared.name: getattr(self, declared.name) for declared in fields(instance)}

    def _setting_fields(self) -> dict[str, Any]:
        return self._fields()

    def settings(self) -> Json:
        """Return the values of the object's settings, by field name, as one flat dictionary.

        A field that holds another `Versioned` object is replaced by that object's own settings.
        """
        settings: Json = {}
        for name, value in self._setting_fields().items():
            added = value.settings() if isinstance(value, Versioned) else {name: value}
            # Unlike `update`, this raises an error if two settings have the same name.
            settings = dict(**settings, **added)
        return settings

    def code(self) -> list[Any]:
        """Return a list of the code versions that the object's results depend on, for use in a cache key.

        It holds the class's `version`, its libraries' minor versions, and the same list for each `Versioned` field.
        """
        of_fields = [value.code() for value in self._setting_fields().values() if isinstance(value, Versioned)]
        return [self.version, minor_versions(self.libraries), *of_fields]
