"""An update of the arena's network on one core, with its paths: stock PyTorch, our kernels, and those in bfloat16."""

import time

from inherited_learned.envs.arena import ArenaDataset
from inherited_learned.models.banino import BaninoNetwork
from inherited_learned.models.seeding import seeded
from inherited_learned.tasks.arena.path_integration import PathIntegration, PathSettings, RMSProp
from inherited_learned.training.loop import one_thread, train

WAYS = {"stock PyTorch": {}, "train.fused": {"fused": True}, "train.bfloat16": {"bfloat16": True}}


def measure(settings: PathSettings) -> tuple[float, float]:
    """Processor seconds for an update of the second epoch, and that epoch's loss."""
    with seeded(0):
        model = BaninoNetwork(3)
    optimizer = RMSProp(model.parameters(), settings.lr, fused=settings.compiled)
    epochs = train(PathIntegration(model, settings, ArenaDataset(10, 0)), optimizer, seed=0)
    next(epochs)
    began = time.process_time()
    loss = next(epochs)["train/loss_bits"]
    return (time.process_time() - began) * settings.batch_size / settings.epoch_paths, loss


def main() -> None:
    """The losses differ only by the dropout masks and by rounding."""
    found = {name: measure(PathSettings(**keys)) for name, keys in WAYS.items()}
    stock, stock_loss = found["stock PyTorch"]
    for name, (seconds, loss) in found.items():
        print(f"{name}: {1000 * seconds:.1f} ms, {stock / seconds:.1f}×, loss {loss:.4f} bits")
        if abs(loss - stock_loss) > 0.01:
            raise SystemExit(f"The loss under {name} is not PyTorch's.")


if __name__ == "__main__":
    with one_thread():
        main()
