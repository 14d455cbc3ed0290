"""The configuration of a camera or a ring scanner, and the TOML file that holds it."""

from camera_ctrl.config.loader import list_input_files, load_config, resolve_config
from camera_ctrl.config.schema import Config, Setting, parse_config

__all__ = ["Config", "Setting", "list_input_files", "load_config", "parse_config", "resolve_config"]
