"""Print the requirement for the "oldest" or the "newest" Numba that the project declares."""

import re
import sys
from pathlib import Path

declared = re.search(r"numba>=([\d.]+),<[\d.]+", Path("pyproject.toml").read_text())
print({"oldest": f"numba=={declared[1]}", "newest": declared[0]}[sys.argv[1]])
