"""Make files in the format of the original recordings."""

import pickle
import sys
import types
from unittest.mock import patch

import numpy as np


def tf_bytes(bouts):
    module = types.ModuleType("MM_Traj_Utils")
    module.Traj = type("Traj", (), {"__module__": module.__name__})
    traj = module.Traj()
    traj.no = [np.column_stack([nodes, 10 * np.arange(len(nodes))]) for nodes in bouts]
    traj.fr = np.int64(3)
    with patch.dict(sys.modules, {module.__name__: module}):
        return pickle.dumps(traj, protocol=4)
