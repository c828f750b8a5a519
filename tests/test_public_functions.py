"""Every public function under JAX's strictest options, and a second time without compiling. Also pickling."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import assert_same, stacked
from matplotlib.figure import Figure

from evorep import evolution, maze, repeat, social, take

TASK, MAZE_TASK = social.Task(rounds=2), maze.Task(exploration_steps=8, sub_steps=2)
NETWORK = social.Network(hidden=3, connections=12)
# These make no JAX computation of their own.
PLAIN = {"load", "save", "neuron_name", "paper_partner", "random_partner", "plasticity_rule", "from_text", "read_maze"}


def stepped(agent, key, seen):
    return agent.step(agent.step(agent.init(key), seen)[0], seen)


def searched(search, key, genomes):
    state = search.init(key, genomes)
    return search.elites(search.tell(key, state, search.ask(key, state), jnp.arange(2.0)))


def social_calls(key):
    partner, genome = social.paper_partner(int(jax.random.key_data(key)[1])), social.random_genome(key, NETWORK, 12)
    genomes, episodes, (state, seen) = repeat(genome, 2), TASK.sample(key, partner), TASK.reset(key, partner, 0)
    found = take(social.representationality(key, genomes, partner, NETWORK, TASK), 0)
    agents = [
        social.as_agent(genome, NETWORK),
        social.backpropagation(6, 4, 0.1),
        *social.reference_predictors(partner, 4, TASK).values(),
    ]
    mutations = [
        factory(NETWORK)
        for factory in (social.paper_mutation, social.small_edits, social.wired_edits, social.local_edits)
    ]
    return [
        TASK.step(state, 1),
        [(stepped(x, key, seen), social.score_agent(key, x, episodes)) for x in agents],
        [social.second_order_test(key, x, partner, lifetimes=1) for x in agents[:2]],
        [(x(key, genome), searched(evolution.groups(x, 2), key, genomes)) for x in mutations],
        [social.evaluate(key, genomes, partner, NETWORK, TASK, schedule=x) for x in ("auto", "batched")],
        social.score(genomes, episodes, NETWORK),
        social.behaviour(genomes, NETWORK),
        social.controlled_representationality(key, genome, partner, NETWORK, TASK),
        [social.interchange(key, x, partner, NETWORK, TASK) for x in (genome, agents[-1])],
        (social.prune(genome, NETWORK), social.is_valid(genome, NETWORK), social.trace(genome, episodes, NETWORK)),
        (social.essential(genome, episodes, NETWORK), social.series_links(genome, NETWORK)),
        social.cut_series(social.random_genome(jax.random.key(0), NETWORK, 12), episodes, NETWORK),
        (
            social.plot_weights(axes(), found),
            social.plot_circuit(axes(), genome, NETWORK),
            social.plot_partner(axes(), partner),
        ),
        evolution.race(by_index, jnp.arange(4.0), jnp.arange(4), [evolution.Rung(after=0.5, keep=0.5)]),
    ]


def maze_calls(key):
    pool, genome = maze.generate(key, 4), maze.random_genome(key)
    episodes, genomes, one = MAZE_TASK.sample(key, pool, 2), repeat(genome, 2), take(pool, 0)
    (state, seen), agent = MAZE_TASK.reset(key, one, 1), maze.as_agent(genome, MAZE_TASK)
    record = maze.trace(genome, state, 4, MAZE_TASK)
    return [
        (MAZE_TASK.result(MAZE_TASK.step(state, 1)[0]), MAZE_TASK.begin(key, pool, np.int32([0, 1, 2, 0]))),
        (stepped(agent, key, seen), maze.score_agent(key, agent, episodes, MAZE_TASK), maze.longest(episodes)),
        (maze.evaluate(key, genomes, pool, MAZE_TASK, 2), maze.score(genomes, episodes, MAZE_TASK, "batched")),
        (maze.grid_edits(maze.Network())(key, genome), maze.prune(genome), maze.is_valid(genome)),
        maze.transplant_maps(key, genome, pool, MAZE_TASK),
        maze.baseline_success(key, pool, np.int32([0, 1, 2, 0]), MAZE_TASK),
        (maze.map_match(record.local[0, 0], one.open), maze.second_order_circuits(genome), maze.to_text(one)),
        (maze.plot_maze(axes(), one), maze.plot_genome(axes(), maze.Specimen(genome))),
        maze.plot_map(axes(), one, record.activations[0, 0], record.local[0, 0]),
    ]


def axes():
    return Figure().subplots()


def by_index(genomes, episodes):
    return genomes


@pytest.mark.parametrize(("module", "calls"), [(social, social_calls), (maze, maze_calls)])
@pytest.mark.slow
def test_strict_options_pass_and_nothing_compiles_twice(module, calls, caplog):
    functions = {name for name in module.__all__ if name[0].islower()}
    assert functions - PLAIN <= {*calls.__code__.co_names}, "add the new function to this test"
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"), jax.debug_nans():
        jax.block_until_ready(calls(jax.random.key(0)))
        with jax.log_compiles():
            jax.block_until_ready(calls(jax.random.key(1)))
    assert [record.message[:150] for record in caplog.records if record.message.startswith("Compiling")] == []


def test_searches_and_agents_can_be_pickled(key):
    partner, genome, grids = social.paper_partner(), social.random_genome(key, NETWORK), maze.load("best-maze").genome
    seen, sensed = TASK.reset(key, partner, 0)[1], MAZE_TASK.reset(key, maze.from_text("SG"), 0)[1]
    agents = [
        social.as_agent(genome, NETWORK),
        social.backpropagation(6, 4, 0.1),
        *social.reference_predictors(partner, 4, TASK).values(),
    ]
    cases = [(stepped, agent, seen) for agent in agents] + [(stepped, maze.as_agent(grids, MAZE_TASK), sensed)]
    for mutate, parent in (
        (social.paper_mutation(NETWORK), genome),
        (social.wired_edits(NETWORK), genome),
        (maze.grid_edits(maze.Network()), grids),
    ):
        cases.append((searched, evolution.groups(mutate, 2), stacked([parent] * 2)))
    for use, thing, argument in cases:
        assert_same(use(pickle.loads(pickle.dumps(thing)), key, argument), use(thing, key, argument))
