"""Reads the settings file with every value as text, so that `01234` and `NO` stay what they are."""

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
    """The file's top-level mapping. Errors give the line but never quote it, as it may hold a secret."""
    try:
        values = yaml.load(path.read_bytes(), _TextLoader)
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise SettingsError(f"{path}, line {line}: {error.problem}") from None
    except yaml.YAMLError:
        raise SettingsError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    if values is not None and not isinstance(values, dict):
        raise SettingsError(f"{path} must hold `key: value` lines")
    return values or {}
