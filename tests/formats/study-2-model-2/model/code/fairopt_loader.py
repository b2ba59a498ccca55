"""Loads the model with the installed fairopt, or else with the copy beside this file."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).with_name("fairopt.zip")))

from fairopt.reporting.pyfunc import _load_pyfunc  # noqa: F401
