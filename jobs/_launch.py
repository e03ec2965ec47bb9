"""What every job script does: run one command of the code beside it, in the user's project."""

import os
import sys
from pathlib import Path


def launch(command: str) -> None:
    root = Path(__file__).resolve().parents[1]
    sys.path[:0] = [str(root / name) for name in ("platform", "models", "data_pipeline")]
    from mofkit.cli import main
    from mofkit.runtime.project import PROJECT_VARIABLE, in_uploaded_folder

    if in_uploaded_folder(Path.cwd()) and PROJECT_VARIABLE in os.environ:
        os.chdir(os.environ[PROJECT_VARIABLE])
    main([command, *sys.argv[1:]])
