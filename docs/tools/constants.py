"""The table of constants and limits, with each value read from the code."""

import pkgutil

from docs.tools.formats import table

# By step: the constant's place under `inherited_learned`, and what it sets.
CONSTANTS = {
    "Probes": {
        "analysis.regression:INNER_FOLDS": "Inner folds, on which the whitening and the penalty are chosen",
        "analysis.regression:PLENTY_OF_ROWS": "Training rows from which one inner fold is enough in a wide layer",
        "analysis.regression:WIDE": "Directions from which a layer counts as wide",
        "analysis.regression:POWERS": "The powers of whitening that are tried",
        "analysis.regression:_WORTH_HAVING": "What less than full whitening must gain in R²",
        "analysis.regression:ROWS_TO_WHITEN": "Rows for each axis that full whitening needs",
        "auditing.targets:_MOST_CLASSES_GUESSED": "Distinct whole numbers up to which a label is taken for classes",
        "auditing.baselines.inputs:_COMPONENTS": "Principal components by which the rung `input` reads an image",
        "auditing.baselines.inputs:_MOST_RECENT_FEATURES": "Features to which the window of the rung `recent` is cut",
        "auditing.splits.split:_TIME_BINS": "Bins of time, at most",
    },
    "Verdicts": {
        "auditing.contrast:FEWEST_UNITS": "Episodes or groups that a verdict needs",
        "auditing.contrast:FEWEST_EFFECTIVE_UNITS": "The same, as Kish's effective number",
        "auditing.measures.decoding.evidence:RESAMPLES": "Bootstrap samples",
        "auditing.measures.decoding.findings:_MOST_UNSEEN": "Share of the steps that may be in unseen classes",
        "auditing.measures.decoding.findings:_FEW_ROWS": "Share of δ from which few rows are allowed for",
        "auditing.measures.decoding.verdicts:_GROWTH_POWER": "Power in the advice on how much data is needed",
    },
    "Screening": {
        "auditing.splits.drift:_FORGOTTEN": "Autocorrelation at which a drift counts as forgotten",
        "auditing.splits.drift:_MEMORIES_A_BLOCK": "Length of a block, in times to forget",
        "auditing.splits.repeats:_A_CONDITION": "Repeats from which an episode counts as a condition of the task",
        "auditing.outliers:_GAP": "How many times further out than all others a label's stray values lie",
        "auditing.outliers:_BLOWN": "How many times further out than ordinary episodes' states blown-up ones lie",
    },
    "Swaps": {
        "auditing.measures.use.folds:_ENOUGH_UNITS": "Held-out episodes after which no further fold is swapped",
        "auditing.measures.use.holding:DETERMINED": "Share of its variance below which a label counts as determined",
        "auditing.measures.use.context:_TIME_BINS": "Bins of time between which a code may differ",
        "auditing.measures.use.use:_MOST_REMAINING": "Share of a label that a nonlinear probe may find before a `no`",
        "auditing.measures.use.folds:_MASSIVE": "Times the median length from which a state may count as massive",
    },
    "Statistics": {
        "auditing.measures.compare:RELATIVE_EFFECT": "Smallest effect, as a share of the value, where none is given",
        "auditing.measures.statistics.measuring:SHUFFLES": "Shuffles",
        "auditing.measures.recordings.likeness:FOLDS": "Folds of an encoding model",
    },
    "Limits": {
        "networks.arrays:MOST_UNITS": "Units in a layer",
        "networks.arrays:MOST_STATE_VALUES": "Steps × units",
        "auditing.targets:MOST_CLASSES": "Classes of a label",
        "auditing.plan:MOST_CURVATURE_VALUES": "Classes × units²",
        "auditing.grids:MOST_CELLS": "Layers × checkpoints",
        "auditing.measures.statistics.labels:_MOST_CONDITIONS": "Conditions of a statistic",
        "auditing.measures.recordings.encoding:MOST_CHANNELS": "Channels of an encoding model",
        "auditing.measures.recordings.rsa:MOST_CELLS": "Rows of an RDM",
        "dynamics.search:MOST_UNITS": "Values in the state of which fixed points are sought",
        "data.tables:MAX_BYTES": "Bytes of a table or a download",
    },
}


def values() -> dict[str, str]:
    rows = []
    for step, constants in CONSTANTS.items():
        for place, meaning in constants.items():
            value = pkgutil.resolve_name(f"inherited_learned.{place}")
            rows.append([step, meaning, ", ".join(map(str, value)) if isinstance(value, tuple) else f"{value:,}"])
    return {"constants": table(["Step", "Constant", "Value"], rows)}
