"""A plasticity rule, a search and a task from outside evorep. With this folder on PYTHONPATH:

evorep run task.rule=my_lab.hebbian
evorep run -cd experiments/examples/conf task=bandit search=climbers
"""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp

import evorep
from evorep import social
from evorep.evolution import Search, Stage


@social.plasticity_rule
def hebbian(weight, pre, post):
    return 2 * pre * post


def climbers(mutate):
    """Independent hill climbers. Each keeps its offspring if that scores no worse than it did last time."""

    def tell(key, state, genomes, fitness):
        keeps = fitness >= state[1]
        kept = jax.vmap(lambda keep, new, old: jax.tree.map(lambda *x: jnp.where(keep, *x), new, old))(
            keeps, genomes, state[0]
        )
        return kept, jnp.maximum(fitness, state[1] - 0.001)  # a lucky score fades

    def size(genomes):
        return len(jax.tree.leaves(genomes)[0])

    return Search(
        init=lambda key, founders: (founders, jnp.full(size(founders), -jnp.inf, jnp.float32)),
        ask=lambda key, state: jax.vmap(mutate)(jax.random.split(key, size(state[0])), state[0]),
        tell=tell,
        elites=lambda state: evorep.take(state[0], jax.lax.top_k(state[1], 2)[1]),
    )


class Scores(NamedTuple):
    reward: jax.Array


@jax.jit
def score(genomes, payouts):
    """A genome is a learning rate's logit and a first estimate; an episode is what two arms would pay at each step."""

    def play(genome, payouts):
        def pull(estimates, payout):
            arm = estimates.argmax()
            return estimates.at[arm].add(jax.nn.sigmoid(genome[0]) * (payout[arm] - estimates[arm])), payout[arm]

        return jax.lax.scan(pull, jnp.full(2, genome[1]), payouts)[1].sum() / len(payouts)

    return Scores(jax.vmap(lambda genome: jax.vmap(play, (None, 0))(genome, payouts).mean())(genomes))


class Bandit(evorep.Model):
    """A two-armed bandit whose better arm is drawn anew for each episode."""

    curves: ClassVar = ("reward",)
    objective: ClassVar = "reward"
    headline: ClassVar = {"reward": "reward"}

    better_arm_pays: float = 0.8

    def sample(self, key, episodes):
        arm_key, luck_key = jax.random.split(key)
        is_better = jax.random.bernoulli(arm_key, shape=(episodes, 1, 1)) == jnp.array([[[True, False]]])
        chance = jnp.where(is_better, self.better_arm_pays, 1 - self.better_arm_pays)
        return jax.random.bernoulli(luck_key, chance, (episodes, 32, 2)).astype(jnp.float32)

    def stages(self, recipe, generations):
        weigh = recipe.weigh(Scores._fields)
        stage = Stage(
            name="bandit",
            generations=generations,
            population=recipe.population,
            episodes=16,
            search=recipe.search(self, lambda _: lambda key, genome: genome + 0.2 * jax.random.normal(key, (2,))),
            found=lambda key, context: jax.random.normal(key, (2,)) - 2,
            sample=lambda key, context, age: self.sample(key, 16),
            score=lambda genomes, episodes, context: weigh(score(genomes, episodes)),
            measure=jax.jit(lambda key, elites, context: {"reward": score(elites, self.sample(key, 64)).reward.mean()}),
            race=recipe.race,
        )
        return [stage]

    def champion(self, key, candidates, context):
        best = candidates[score(candidates, self.sample(key, 1024)).reward.argmax()]
        return {"model": "my_lab.Bandit", "genes": best.tolist()}

    def evaluate(self, key, document):
        reward = float(score(jnp.array([document["genes"]]), self.sample(key, 1024)).reward[0])
        return evorep.Findings({"reward": reward}, [evorep.Table("Bandit", ["reward"], [[reward]])])
