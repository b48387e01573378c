import numpy as np
import pytest

from inherited_learned import InputError
from inherited_learned.analysis.rollouts import describe_paths
from inherited_learned.envs.encodings import one_hot
from inherited_learned.envs.graph import own_maze, read_graph
from inherited_learned.envs.maze_dataset import MazeDataset, episodes_of
from inherited_learned.runs.config.compose import compose
from inherited_learned.runs.launch.plan import plan
from tests.helpers import read_task, task_for

RING = "source,target\nnest,n2\nn2,n10\nn10,l'été\nl'été,nest\n"
WALKS = "episode,node\n1,nest\n1,n2\n1,n2\n1,n10\n2,nest\n2,l'été\n2,nest\n3,n2\n"


@pytest.fixture
def read(tmp_path):
    def read(edges=RING, walks=WALKS, **options):
        (tmp_path / "edges.csv").write_text(edges)
        (tmp_path / "walks.csv").write_text(walks)
        return read_graph(tmp_path / "edges.csv", tmp_path / "walks.csv", **options)

    return read


def named(maze, walks):
    return [[maze.node_names[n] for n in [*w.nodes, maze.transitions[w.nodes[-1], w.actions[-1]]]] for w in walks]


def test_a_ring_with_free_names(read):
    maze, walks = read(goal="n10")
    assert dict(zip(maze.node_names, maze.depth.tolist(), strict=True)) == {"l'été": 1, "n2": 1, "n10": 2, "nest": 0}
    assert named(maze, walks) == [["nest", "n2", "n10"], ["nest", "l'été", "nest"]]
    assert (maze.node_names[maze.rewards[0]], maze.actions) == ("n10", 2)
    assert read(start="n2")[0].depth.tolist() == [2, 0, 1, 1]


@pytest.mark.parametrize(
    ("edges", "walks"),
    [
        ("From;To\nnest;l'été\nn10;n2\nn2;nest\nl'été;n10\nnest;n2\n", WALKS),
        ("# no header\nnest n2\nn2 n10\nn10 l'été\nl'été nest\n", WALKS),
        (RING, "Trial\tState\n2.0\tnest\n2.0\tl'été\n2.0\tnest\n1\tnest\n1\tn2\n1\tn10\n"),
    ],
)
def test_order_and_spelling_of_the_files_change_nothing(read, edges, walks):
    (maze, found), (clean, wanted) = read(edges, walks), read()
    assert maze.transitions.tolist() == clean.transitions.tolist()
    assert named(maze, found) == named(clean, wanted)


def test_named_actions_are_one_way(read):
    edges = "source,target,action\n1,2,east\n2,1,west\n2,3,east\n3,1,west\n"
    maze, walks = read(edges, "rat,episode,node\nr,0,1.0\nr,0,2.0\nr,0,3.0\nr,0,1.0\n")
    assert [maze.action_names[action] for action in walks[0].actions] == ["east", "east", "west"]
    with pytest.raises(InputError, match=r"row 3: the step from '1' to '3' leaves the graph.*one way only"):
        read(edges, "episode,node\n0,1\n0,3\n")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"walks": WALKS + "3,n2\n3,l'été\n"}, "row 11: the step from 'n2' to \"l'été\" leaves the graph"),
        ({"walks": WALKS + "3,Nest\n"}, "row 10: node 'Nest' is not in edges.csv. Did you mean nest"),
        ({"walks": WALKS + "NA,nest\n"}, "row 10: episode"),
        ({"walks": WALKS + "1,nest\n"}, "row 10: episode 1 comes back"),
        ({"edges": RING + "x,y\n"}, "no way leads from the start, 'nest', to 'x'"),
        ({"edges": RING.replace("source,target", "here,there")}, "must name the columns source and target"),
        ({"edges": RING + "".join(f"k{n},k{n + 1}\n" for n in range(600))}, "605 nodes.* to 500"),
        ({"edges": RING + "".join(f"nest,k{n}\n" for n in range(20))}, "22 ways out.* to 16"),
        ({"edges": "source,target,action\na,b,go\na,c,go\n"}, "row 3: action 'go' already leads elsewhere"),
        ({"edges": "source,target,action\na,b,go\na,b,run\n"}, "row 3: another action"),
        ({"goal": "n3"}, "env.goal=n3 is not a node"),
    ],
)
def test_a_fault_is_named(read, changes, message):
    with pytest.raises(InputError, match=message):
        read(**changes)


def test_the_edges_are_part_of_the_identity_and_their_path_is_not(tmp_path):
    def manifest(name, edges, *more):
        (tmp_path / name).write_text(edges)
        (tmp_path / "walks.csv").write_text(WALKS)
        files = [f"env.edges={tmp_path / name}", f"env.data={tmp_path / 'walks.csv'}"]
        return plan(compose(["env=graph", "env.goal=l'été", *files, *more]))[0].manifest

    first = manifest("a.csv", RING)
    assert first.identity == manifest("b (é).csv", RING).identity != manifest("a.csv", RING + "n10,z\n").identity
    assert (first.data_source, manifest("a.csv", RING, "env.simulated=true").data_source) == ("custom", "simulated")


def test_any_walk_on_a_random_graph_is_read_back(read):
    rng = np.random.default_rng(0)
    for _ in range(10):
        edges = [(node, rng.integers(node)) for node in range(1, 12)] + rng.integers(12, size=(5, 2)).tolist()
        walk = [0]
        for _ in range(30):
            walk.append(rng.choice([b for pair in edges for a, b in (pair, pair[::-1]) if a == walk[-1] != b]))
        rows = "".join(f"{a},{b}\n" for a, b in edges), "episode,node\n" + "".join(f"0,{node}\n" for node in walk)
        assert named(*read(*rows)) == [list(map(str, walk))]


AIMED = "episode,node,aim\n1,nest,n10\n1,n2,\n1,n10,\n2,n10,nest\n2,l'été,nest\n2,nest,nest\n3,nest,n10\n3,l'été,n10\n"


def aimed(tmp_path, walks=AIMED, **options):
    (tmp_path / "edges.csv").write_text(RING)
    (tmp_path / "walks.csv").write_text(walks)
    return own_maze(str(tmp_path / "edges.csv"), str(tmp_path / "walks.csv"), goal_column="aim", **options)


def test_each_episode_is_shown_its_goal_and_a_rollout_must_find_its_own(tmp_path):
    data = aimed(tmp_path)
    maze, names = data.maze, np.array(data.maze.node_names)
    assert names[maze.starts].tolist() == ["nest", "n10"] == names[maze.goals[::-1]].tolist()
    assert names[aimed(tmp_path, start="n2").maze.starts].tolist() == ["n2", "n2"]
    files = f"env.edges={tmp_path / 'edges.csv'}", f"env.data={tmp_path / 'walks.csv'}"
    episodes = task_for("env=graph", *files, "env.goal_column=aim", "encoding=onehot").episodes
    assert episodes.labels["place"].tolist() == episodes.observations[:, :4].argmax(axis=1).tolist() == [3, 1, 2, 0, 3]
    assert names[episodes.labels["goal"]].tolist() == ["n10", "n10", "nest", "nest", "n10"]
    assert episodes.observations[:, 4:].argmax(axis=1).tolist() == [0, 0, 1, 1, 0]
    paths = np.array([[3, 1, 2], [3, 1, 3], [6, 4, 6], [6, 5, 6]])  # the others go back to where they began
    assert describe_paths(paths, maze).success == 0.25


def test_the_goals_are_stored_and_are_part_of_the_identity(tmp_path):
    def task_of(walks):
        data = aimed(tmp_path, walks)
        table = data.encoding(one_hot)
        return MazeDataset(data.maze, table, episodes_of(data.walks, data.maze, table), np.arange(3) > 1, data.source)

    task, other = task_of(AIMED), task_of(AIMED.replace(",n10\n", ",n2\n"))
    assert task.episodes.labels["node"].tolist() == other.episodes.labels["node"].tolist()
    assert task.digest != other.digest
    (tmp_path / "task.npz").write_bytes(task.pack())
    stored = read_task(tmp_path / "task.npz")
    assert (stored.digest, stored.maze.plain.node_names) == (task.digest, ["l'été", "n2", "n10", "nest"])
    assert stored.maze.plain.distances.max() == 2


@pytest.mark.parametrize(
    ("old", "new", "options", "message"),
    [
        ("1,n2,", "1,n2,n2", {}, "row 3: aim changes from 'n10' to 'n2'"),
        ("1,nest,n10", "1,nest,", {}, "row 2: aim is empty in all of this episode"),
        ("1,nest,n10", "1,nest,N10", {}, "row 2: aim is 'N10', which is not a node. Did you mean n10"),
        (",nest\n", ",n10\n", {}, "Every episode has the goal 'n10'"),
        ("", "", {"goal": "n2"}, "Drop one of them"),
        ("", "", {"start": "nest"}, "Rollouts to 'nest' would begin there.*Drop env.start"),
    ],
)
def test_a_doubtful_goal_is_refused(tmp_path, old, new, options, message):
    with pytest.raises(InputError, match=message):
        aimed(tmp_path, AIMED.replace(old, new), **options)
