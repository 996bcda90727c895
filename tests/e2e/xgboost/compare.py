"""compare.py FOLDER: XGBoost loads the models that weft saved, and trains one in this process on the same data."""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np
import xgboost

folder = Path(sys.argv[1])
x, y, new_x, new_y, predicted = (np.load(folder / f"{name}.npy") for name in ("x", "y", "new_x", "new_y", "predicted"))
held_out = xgboost.DMatrix(new_x, nthread=1)

for name in "model.json", "model.ubj":
    loaded = xgboost.Booster({"nthread": 1}, model_file=folder / name)
    assert loaded.num_boosted_rounds() == 30
    np.testing.assert_allclose(loaded.predict(held_out), predicted, rtol=1e-6)

parameters = {"objective": "binary:logistic", "max_depth": 4, "nthread": 1}
alone = xgboost.train(parameters, xgboost.DMatrix(x, y, nthread=1), 30)
alone.save_model(folder / "alone.json")
np.save(folder / "alone.npy", alone.predict(held_out))

ours, theirs = (-np.mean(np.log(np.where(new_y, p, 1 - p))) for p in (predicted, alone.predict(held_out)))
print(f"held-out log loss: {ours:.4f} on two workers, {theirs:.4f} in one process")
# The bins differ a little. A model of one worker's rows alone would be wrong for most of the other's.
assert theirs < 0.15 and abs(ours - theirs) < 0.01
