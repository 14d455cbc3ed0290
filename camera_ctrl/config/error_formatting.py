"""Conversion of pydantic's validation errors to messages that name the key, its value and its range."""

import difflib
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

_MAX_ERROR_COUNT = 3

type _Sections = dict[str, type[BaseModel]]


def format_validation_error(error: ValidationError, model: type[BaseModel]) -> str:
    """Return one line for the first few problems in `error`, raised by `model`, a table of sections."""
    sections: dict[str, Any] = {
        name: (get_args(field.annotation) or [field.annotation])[0]
        for name, field in model.model_fields.items()
    }
    # A misspelt key is also reported as a missing one, so unknown keys come first.
    problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    return "; ".join(_format_problem(problem, sections) for problem in problems[:_MAX_ERROR_COUNT])


def _format_problem(problem: Any, sections: _Sections) -> str:
    location = problem["loc"]
    key = ".".join(map(str, location))
    message = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if problem["type"] == "extra_forbidden":
        return f"there is no setting {key}{_suggest_key(location, sections)}"
    if problem["type"] == "missing":
        return f"{key} is missing"
    if problem["type"] == "model_type":
        return f"{key or 'a configuration'} must be a section, headed [{key}]"
    if len(location) < 2:
        return f"[{key}]: {message}" if key else message
    if problem["type"] in ("greater_than_equal", "less_than_equal"):
        field: Any = sections[location[0]].model_fields[location[1]]
        minimum, maximum, unit = field.metadata[0].ge, field.metadata[1].le, field.json_schema_extra["unit"]
        message = f"it must be from {minimum:g} to {maximum:g} {unit}".strip()
    return f"{key} is {problem['input']!r:.60}, but {message}"


def _suggest_key(location: tuple[str, ...], sections: _Sections) -> str:
    # The section's own keys come last, so that they replace the same key of another section.
    names = sorted(sections, key=lambda name: name == location[0])
    candidates = {key: f"{key} under [{name}]" for name in names for key in sections[name].model_fields}
    if len(location) == 1:
        candidates |= {name: f"[{name}]" for name in sections}
    matches = difflib.get_close_matches(location[-1].lower(), candidates, 1)
    return f" (did you mean {candidates[matches[0]]}?)" if matches else ""
