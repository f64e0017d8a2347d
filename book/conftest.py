"""Give nbval's kernels the settings under which the stored outputs were made."""

import os

from execution import kernel_environment

os.environ.update(kernel_environment())
