"""Validated settings, and the TOML files that hold them."""

import tomllib
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from lumecho.core.errors import InputError


class Settings(BaseModel):
    """Settings that refuse unknown keys, so that a misspelt one is never ignored."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def checked(cls, values: Any, source: object) -> Self:
        """Validate `values`, and report what is wrong with them in one line that names `source`."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problems = [
                f"{'.'.join(map(str, problem['loc']))}: ".removeprefix(": ")
                + ("unknown setting" if problem["type"] == "extra_forbidden" else problem["msg"])
                for problem in error.errors()
            ]
            raise InputError(f"{source}: {'; '.join(problems[:4])}".replace("Value error, ", "")) from None

    @classmethod
    def from_toml(cls, path: Path) -> Self:
        """Read and validate a TOML file."""
        return cls.checked(read_toml(path), path)


def read_toml(path: Path) -> dict[str, Any]:
    """Return the tables of a TOML file."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path}: not TOML in UTF-8: {error}") from None
