"""A small MAP-Elites on the evaluator's descriptors: how many connections are live, and how many of those plastic."""

import jax
import jax.numpy as jnp

import evorep
from evorep import social

SIDE, BATCH = 6, 64
network, task, partner = social.Network(), social.Task(order=1), social.paper_partner(4)
mutate = jax.vmap(social.small_edits(network))


def generation(archive, key):
    genomes, fitness = archive
    parent_key, mutation_key, episode_key = jax.random.split(key, 3)
    parents = jax.random.categorical(parent_key, jnp.where(fitness > 0, 0, -1e9), shape=(BATCH,))
    children = mutate(jax.random.split(mutation_key, BATCH), evorep.take(genomes, parents))
    scores = social.evaluate(episode_key, children, partner, network, task)
    niche = SIDE * jnp.minimum(scores.live_connections // 6, SIDE - 1) + jnp.minimum(
        scores.plastic_connections // 2, SIDE - 1
    )
    offers = jnp.where(niche[None] == jnp.arange(SIDE**2)[:, None], scores.accuracy[None], 0)
    wins = offers.max(1) > fitness
    genomes = jax.tree.map(lambda new, old: jnp.where(wins[:, None], new[offers.argmax(1)], old), children, genomes)
    return (genomes, jnp.maximum(fitness, offers.max(1))), None


keys = jax.random.split(jax.random.key(0), SIDE**2 + 300)
founders = jax.vmap(social.random_genome)(keys[: SIDE**2])
(_, fitness), _ = jax.lax.scan(generation, (founders, jnp.zeros(SIDE**2)), keys[SIDE**2 :])
print(fitness.reshape(SIDE, SIDE).round(2))
print(f"{(fitness > 0).sum()} niches filled, best accuracy {fitness.max():.2f}")
