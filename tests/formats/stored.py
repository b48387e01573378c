"""The commands that made the runs in `format_1_lab/`, under commit 2b3a530 and with that folder as the current one."""

_TRAINING = ["env=cued", "train.epochs=6", "train.lr=0.03", "train.batch_size=16"]
COMMANDS = {
    "plug-in": [*_TRAINING, "architecture=scaled", "analysis.steps=rate", "analysis.statistics=size"],
    "noisy": [*_TRAINING, "architecture=ctrnn", "architecture.hidden_size=6", "architecture.noise=2"],
    "disrnn": [
        *("env=bandit", "env.episodes=10", "env.trials=10", "architecture.hidden_size=2", "analysis=quick"),
        *("train.epochs=2", "train.epoch_steps=1", "train.batch_size=4"),
    ],
}
