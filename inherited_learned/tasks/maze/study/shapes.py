"""Step 1, geometry: principal components, representational similarity and pictures of the states."""

import numpy as np

from inherited_learned.analysis.findings import Findings, prefixed, stretches
from inherited_learned.analysis.geometry import distance_ratio, mantel, model_rdms, neural_rdm, spearman
from inherited_learned.auditing.measures.geometry import component_scores
from inherited_learned.data.episodes import distinct_rows
from inherited_learned.tasks.maze.study.study import Study

_PERPLEXITY = 30


def components(study: Study, stage: str) -> Findings:
    """What the leading principal components follow, and how much they hold."""
    states, validation = study.replays[stage].intact.states, study.validation
    space = study.replays[stage].space
    if space.rank == 0:
        return Findings({})
    leading = component_scores(space, states)
    pc1 = leading[:, 0]
    depth, maze = validation.labels[study.task.maze.axis], study.task.maze
    in_time = {name: abs(spearman(pc1[mask], depth[mask])) for name, mask in stretches(validation.clock).items()}
    rdm = neural_rdm(states, validation.labels["node"], maze.nodes)
    metrics = {
        f"pc1_rho/{stage}": abs(spearman(pc1, depth)),
        **prefixed(f"pc1_rho/{stage}", in_time),
        f"pc1_time_rho/{stage}": abs(spearman(pc1, validation.clock)),
        f"pca/{stage}/pc1_variance": space.explained[0],
        f"pca/{stage}/top4_variance": space.explained[:4].sum(),
        f"pca/{stage}/total_variance": space.variances.sum(),
        f"distance_ratio/{stage}": distance_ratio(rdm, study.task.classes),
    }
    if "cue" in validation.labels:
        agreement = ((pc1 > 0) == validation.labels["cue"]).mean()
        for k, scores in enumerate(leading.T, start=1):
            metrics[f"pc{k}_cue_rho/{stage}"] = abs(spearman(scores, validation.labels["cue"]))
        metrics[f"pc1_cue_accuracy/{stage}"] = max(agreement, 1 - agreement)
    return Findings(metrics)


def similarity(study: Study, stage: str) -> Findings:
    """Distances between the nodes' mean states, against each model of the maze. A place counts once for all goals."""
    maze = study.task.maze.plain
    rdm = neural_rdm(study.replays[stage].intact.states, study.validation.labels["node"] % maze.nodes, maze.nodes)
    found = Findings({"rsa/nodes": np.isfinite(rdm.diagonal()).sum()}, {f"rdm/{stage}": rdm})
    for name, model in model_rdms(maze).items():
        test = mantel(rdm, model, permutations=study.settings.permutations, seed=study.settings.seed)
        found.metrics.update({f"rsa/{name}/{stage}": test.rho, f"rsa/{name}/{stage}/p": test.p})
        found.arrays[f"model_rdm/{name}"] = model
    return found


def embedding(study: Study, stage: str) -> Findings:
    """t-SNE and PCA coordinates of a sample of validation steps, the same for both stages."""
    from sklearn.manifold import TSNE

    states = study.replays[stage].intact.states
    sample = study.rng("embedding").permutation(len(states))[: study.settings.embedding_steps]
    space = study.replays[stage].space
    table, codes = distinct_rows(states[sample])
    if space.rank < 2 or len(table) < 3:
        return Findings({})
    perplexity = min(_PERPLEXITY, max((len(table) - 1) / 3, 1))
    points = TSNE(perplexity=perplexity, max_iter=500, random_state=study.settings.seed).fit_transform(table)
    nodes = study.validation.labels["node"][sample]
    arrays = {
        f"tsne/{stage}": points[codes],
        f"pca/{stage}": space.scores(states[sample], 2),
        "sample/class": study.task.classes[nodes],
        "sample/depth": study.task.maze.depth[nodes],
    }
    if "cue" in study.validation.labels:
        arrays["sample/cue"] = study.validation.labels["cue"][sample]
    return Findings({}, arrays)
