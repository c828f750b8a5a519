"""Both models' kernels: the GPU's build against the CPU's, and the bounds-checked build on malformed input."""

import dataclasses
import functools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import FIXTURES, assert_same, malformed
from hypothesis import given
from hypothesis import strategies as st

from evorep import champion, closed_loop, kernels, maze, repeat, social, take
from evorep.maze.network import genome as grid_genome
from evorep.plastic import genome as plastic_genome

KEY, SIZE = jax.random.key(0), 24
SMALL = social.Network(environments=3, mental_bits=2, actions=3, hidden=5, connections=40)
MAZE_TASK = maze.Task(exploration_steps=30, sub_steps=10)
MUTATIONS = (social.paper_mutation, social.small_edits, social.wired_edits, social.local_edits)


def keys(seed=0):
    return jax.random.split(jax.random.key(seed), SIZE)


def everything_social(network, genomes, episodes, partner):
    return (
        social.score(genomes, episodes, network),
        social.behaviour(genomes, network),
        jax.vmap(lambda genome: social.prune(genome, network))(genomes),
        social.representationality(KEY, take(genomes, slice(2)), partner, network, social.Task(rounds=2)),
    )


@functools.cache
def maze_episodes():
    return MAZE_TASK.sample(KEY, maze.generate(KEY, 32), 20)


def test_the_one_lane_build_scores_social_mutants_as_the_wide_one_does():
    network, genome, partner = social.load(champion("best-second-order"))
    genomes = jax.vmap(social.small_edits(network, again=0.8))(keys(), repeat(genome, SIZE))
    arguments = (network, genomes, take(social.Task().sample(KEY, partner, 2), slice(20)), partner)
    expected = everything_social(*arguments)
    assert len(np.unique(expected[0].accuracy)) > SIZE / 2
    with kernels.building(one_lane=True):
        assert_same(everything_social(*arguments), expected)


def test_the_one_lane_build_scores_maze_mutants_as_the_wide_one_does():
    genomes = repeat(maze.load(champion("best-maze")).genome, SIZE)
    for seed in range(3):
        genomes = jax.vmap(maze.grid_edits(maze.Network()))(keys(seed), genomes)
    expected = maze.score(genomes, maze_episodes(), MAZE_TASK)
    assert len(np.unique(expected.coverage)) > 4
    with kernels.building(one_lane=True):
        assert_same(maze.score(genomes, maze_episodes(), MAZE_TASK), expected)


def test_ptx_has_no_float64_and_flushes_denormals():
    def work(social_genomes, maze_genomes):
        mutants = [jax.vmap(factory(social.Network()))(keys(), social_genomes) for factory in MUTATIONS]
        grown = jax.vmap(maze.grid_edits(maze.Network()))(keys(), maze_genomes)
        scores = social.evaluate(KEY, social_genomes, social.paper_partner())
        mutants.append(jax.vmap(social.wired_edits(social.Network(), forks=0.1))(keys(), social_genomes))
        game = social.Game(payoffs="prisoners_dilemma")
        blank = repeat(plastic_genome.empty_genome(game.network), SIZE)
        scores = scores, closed_loop.evaluate(KEY, blank, game, game.world(0))
        return mutants, scores, social.behaviour(social_genomes), maze.score(grown, episodes, MAZE_TASK)

    episodes, blanks = maze_episodes(), (plastic_genome.empty_genome(social.Network()), grid_genome.empty_genome())
    text = jax.jit(work).trace(*repeat(blanks, SIZE)).lower(lowering_platforms=("cuda",)).as_text()
    names = set(re.findall(r"\.entry (\w+)_[0-9a-f]{32}", text))
    assert names == {"mutate", "plan", "first_twin", "live", "link", "answer", "observe", "play", "step"}
    arithmetic = set(re.findall(r"\b(?:add|sub|mul|div|fma|sqrt)\.[a-z.]*f(?:32|64)", text))
    assert "f64" not in text and len(arithmetic) >= 5 and all(".rn.ftz." in name for name in arithmetic)


SPOILING = (st.integers(0, 2**31 - 1), st.sampled_from([0.01, 0.1, 0.5, 1.0]))


@pytest.mark.parametrize("one_lane", [False, True])
@given(*SPOILING)
def test_no_social_genome_or_episode_leads_out_of_bounds(one_lane, seed, share):
    generator, partner = np.random.default_rng(seed), np.arange(12).reshape(4, 3) % 3
    sound = jax.vmap(lambda key: social.random_genome(key, SMALL, 40))(keys(seed))
    episodes = social.Task(rounds=2).sample(KEY, partner)
    arguments = (SMALL, *malformed(generator, (sound, episodes, partner), share))
    with kernels.building(one_lane, checked=True):
        checked = jax.device_get(everything_social(*arguments))
    # The checked build fills results and scratch with rubbish first, so this finds what is read before it is written.
    assert_same(checked, everything_social(*arguments))


@pytest.mark.parametrize("one_lane", [False, True])
@given(*SPOILING)
def test_no_maze_genome_or_cell_leads_out_of_bounds(one_lane, seed, share):
    generator, episodes = np.random.default_rng(seed), maze_episodes()
    sound = repeat(maze.load(FIXTURES / f"maze-{('unsolved', 'evolved')[seed % 2]}.json").genome, SIZE)
    genomes, cells = malformed(generator, (sound, episodes.cell), share)
    episodes = episodes._replace(cell=cells)
    with kernels.building(one_lane, checked=True):
        checked = jax.device_get(maze.score(genomes, episodes, MAZE_TASK))
    assert_same(checked, maze.score(genomes, episodes, MAZE_TASK))


@functools.cache
def breeder(factory, network):
    return jax.jit(jax.vmap(dataclasses.replace(factory(network), again=0.9)))


@pytest.mark.parametrize("factory", [*MUTATIONS, maze.grid_edits])
@given(*SPOILING)
def test_no_genome_leads_a_mutation_out_of_bounds(factory, seed, share):
    if factory is maze.grid_edits:
        network, sound = maze.Network(), repeat(maze.load(champion("best-maze")).genome, SIZE)
    else:
        network, sound = SMALL, jax.vmap(lambda key: social.random_genome(key, SMALL, 30))(keys(seed))
    genomes = malformed(np.random.default_rng(seed), sound, share)
    with kernels.building(checked=True):
        checked = jax.device_get(breeder(factory, network)(keys(seed), genomes))
    assert_same(checked, breeder(factory, network)(keys(seed), genomes))


def test_breeding_in_one_pass_is_mutating_the_chosen_parents():
    mutate, parents = social.small_edits(SMALL), jnp.arange(SIZE) * 7 % 5
    population, is_kept = jax.vmap(lambda key: social.random_genome(key, SMALL))(keys()), np.arange(SIZE) % 4 == 0
    chosen, bred = take(population, parents), mutate.breed(keys(1), population, parents, is_kept)
    assert_same(take(bred, is_kept), take(chosen, is_kept))
    assert_same(take(bred, ~is_kept), take(jax.vmap(mutate)(keys(1), chosen), ~is_kept))


def test_the_checked_build_makes_the_same_mazes():
    with kernels.building(checked=True):
        checked = maze.generate(KEY, 8, maze.Task(world=9))
    assert_same(checked, maze.generate(KEY, 8, maze.Task(world=9)))
