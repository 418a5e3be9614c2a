"""Reads the settings' YAML with every value as text, so that `01234` and `NO` stay what they are."""

from pathlib import Path
from typing import Any

import yaml

from .errors import SettingsError


class _TextLoader(yaml.BaseLoader):
    def construct_scalar(self, node: Any) -> Any:
        unset = node.style is None and node.value in ("", "~", "null")
        return None if unset else node.value

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key.value, str):
                raise yaml.MarkedYAMLError(None, None, "a key must be plain text", key.start_mark)
            if key.value in mapping:
                problem = f"{key.value!r} stands twice; merge the two"
                raise yaml.MarkedYAMLError(None, None, problem, key.start_mark)
            mapping[key.value] = self.construct_object(value, deep=deep)
        return mapping


def read_yaml(path: Path) -> dict[str, Any]:
    """The file's top-level mapping."""
    try:
        values = parse_yaml(path.read_bytes(), str(path))
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}") from None
    if values is not None and not isinstance(values, dict):
        raise SettingsError(f"{path} must hold `key: value` lines")
    return values or {}


def parse_yaml(text: str | bytes, origin: str) -> Any:
    """An error gives the origin and the line's number. It never quotes the line, which may hold a secret."""
    try:
        return yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise SettingsError(f"{origin}, line {line}: {error.problem}") from None
    except yaml.YAMLError:
        raise SettingsError(f"{origin} is not UTF-8 text; save it as UTF-8") from None
