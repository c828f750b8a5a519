"""evosax's CMA-ES tunes the weights of a fixed topology, through evorep's evaluator inside one `scan`."""

import jax
import jax.numpy as jnp
import numpy as np
from evosax.algorithms import CMA_ES

import evorep
from evorep import social

network = social.Network(environments=1, mental_bits=2, hidden=0, connections=16)
task, partner = social.Task(order=1), np.arange(4)[:, None]

# Each output has a plastic connection for each action that can be seen; the weights start out knowing nothing.
seen, output = np.divmod(np.arange(16), 4)
topology = social.Genome(
    bias=np.zeros(4, np.float32),
    is_step=np.zeros(4, bool),
    active=np.ones(16, bool),
    input=np.full(16, network.first_environment),
    output=network.first_output + output,
    transmitter=np.full(16, -1),
    modulator=np.where(seen == output, network.first_action + seen, -1),
    weight=np.zeros(16, np.float32),
)


def scores(key, weights):
    genomes = evorep.repeat(topology, len(weights))._replace(weight=jnp.clip(weights, -1, 1))
    return social.evaluate(key, genomes, partner, network, task)


def generation(state, key):
    ask_key, episode_key, tell_key = jax.random.split(key, 3)
    weights, state = strategy.ask(ask_key, state, strategy.default_params)
    loss = -scores(episode_key, weights).margin  # evosax minimises
    return strategy.tell(tell_key, weights, loss, state, strategy.default_params)[0], None


keys = jax.random.split(jax.random.key(0), 43)
first = jax.random.uniform(keys[0], (16,), minval=-1)
strategy = CMA_ES(population_size=32, solution=first)
state, _ = jax.lax.scan(generation, strategy.init(keys[1], first, strategy.default_params), keys[3:])
before, after = scores(keys[2], jnp.stack([first, state.best_solution])).accuracy
print(f"accuracy {before:.2f} -> {after:.2f}")
