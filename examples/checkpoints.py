"""When in its training did a network learn to keep a running total? The task is simulated."""

import tempfile

import torch

import inherited_learned as il


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn, self.out = torch.nn.GRU(1, 8, batch_first=True), torch.nn.Linear(8, 1)

    def forward(self, x):
        return self.out(self.rnn(x)[0])


torch.manual_seed(0)
model, folder, tests = Network(), tempfile.mkdtemp(), torch.randn(300, 20, 1)
optimizer = torch.optim.Adam(model.parameters(), 0.02)
for step, x in enumerate(torch.randn(201, 32, 20, 1)):
    if step in (0, 10, 20, 50, 200):
        torch.save(model.state_dict(), f"{folder}/step_{step}.pt")
    optimizer.zero_grad()
    (model(x) - x.cumsum(1)).square().mean().backward()
    optimizer.step()
episodes = il.Episodes.from_arrays(tests, labels={"total": tests.cumsum(1)[..., 0], "now": tests[..., 0]})
grid = il.audit_many(Network(), episodes, layers=["rnn", "out"], checkpoints=folder, start=0, untrained=Network)
print(grid, "\nWrote", grid.save("audit.html"))
