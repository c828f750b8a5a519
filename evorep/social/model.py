"""The social model as the commands see it: `task=social`."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field, StrictBool, model_validator

from evorep.core.batching import count, repeat, take
from evorep.core.files import Document
from evorep.core.settings import Count, InputError, explained
from evorep.evolution import Context, Recipe, Stage
from evorep.evolution.racing import heats
from evorep.kernels import remembered
from evorep.kernels.dice import Dice
from evorep.model import Findings, Model
from evorep.plastic.equations import SHORTFALL_LIMIT, rule_of
from evorep.plastic.genome import Genome, check_transmitters, empty_genome, fitted, widen
from evorep.plastic.mutation import random_genome, small_edits
from evorep.social import genome_file, scoring
from evorep.social.analysis.representation import representationality
from evorep.social.analysis.wording import MEANINGS
from evorep.social.genome_file import Specimen
from evorep.social.learners.networks import Learner, owner_of
from evorep.social.learners.training import learner_of, training_stage
from evorep.social.network import FIRST_MENTAL, Network, Sizes, World
from evorep.social.relatives import tandem
from evorep.social.task import partner
from evorep.social.task.base_behaviour import base_stage, penalty_of
from evorep.social.task.conditions import check_feasible
from evorep.social.task.dynamics import transitions
from evorep.social.task.rules import Episodes, Partner, Task
lazy from evorep.social.analysis import findings

SHARED_SIZES = tuple(World.model_fields)
GENOME_KEYS = ("hidden", "connections", "transmitters", "rule")
BASE_KEYS = ("base_hidden", "base_connections", "base_generations", "base_attempts")
EPISODES_TO_CHOOSE_A_CHAMPION = 1024
SCORES = ("accuracy", "performance", "margin", "shortfall", "connections", "live_connections", "plastic_connections")


class Social(Model, Task, Sizes):
    """conf/task/social.yaml explains each key."""

    curves: ClassVar = ("performance", "representationality")
    objective: ClassVar = "performance"
    headline: ClassVar = {
        f"{label}, {name} order task": f"by_order.{order}.{measure}"
        for measure, label in (
            ("performance",) * 2,
            ("representationality",) * 2,
            ("random_sets", "random-set control"),
            ("no_transplant", "no-transplant control"),
            ("represented_bits", "bits represented"),
        )
        for order, name in ((1, "first"), (2, "second"))
    } | {
        "interchange": "interchange",
        "random-direction control": "interchange_controls.random_direction",
        "representationality of z, first order task": "by_order.1.z.representationality",
        "interchange of z": "z.interchange",
    }
    leading: ClassVar = {
        "representationality on the first order task": "by_order.1.representationality",
        "interchange": "interchange",
        "performance on its own task": "performance",
    }
    meanings: ClassVar = MEANINGS

    evolution_only: ClassVar = ("hidden", "connections", "transmitters", "lifetimes", *BASE_KEYS)

    partner: str = "paper4"
    rule: str = "paper"
    transmitters: StrictBool = True
    lifetimes: Count = 1
    base_hidden: Annotated[int, Field(ge=0, strict=True)] = 12
    base_connections: Count = 100
    base_generations: Annotated[int, Field(ge=1, le=10**7, strict=True)] = 30_000
    base_attempts: Annotated[int, Field(ge=1, le=100, strict=True)] = 5

    @model_validator(mode="after")
    def _dynamics_fit(self) -> Self:
        transitions(self.dynamics, self.mental_bits, 1.0)
        return self

    @property
    def network(self) -> Network:
        return Network(**{name: getattr(self, name) for name in (*Sizes.model_fields, "rule", "transmitters")})

    @property
    def base_network(self) -> Network:
        sizes = {
            "hidden": min(self.base_hidden, self.hidden),
            "connections": min(self.base_connections, self.connections),
        }
        return self.network.model_copy(update=sizes | {"learns": False})

    @property
    def task(self) -> Task:
        """A subclass is its own task, since it may have its own rules."""
        return Task(**{name: getattr(self, name) for name in Task.model_fields}) if type(self) is Social else self

    def idle(self, recipe: Recipe | None = None, has_init: bool = False) -> dict[str, str]:
        if recipe is None:
            return {}
        reasons = {f"task.{key}": "the network is trained by gradient" for key in GENOME_KEYS if recipe.training}
        reasons |= {
            f"task.{key}": "only task.partner=evolve has an A0 stage" for key in BASE_KEYS if self.partner != "evolve"
        }
        for key in ("hidden", "connections"):
            if getattr(self, f"base_{key}") > getattr(self, key):
                reasons.setdefault(f"task.base_{key}", f"task.{key} is the most that A0 can have")
        if has_init or self.partner == "evolve":
            reasons["search.blank_founders"] = "the first population descends from one genome"
        return reasons | ({} if self.transmitters else {"search.mutation.gated": "task.transmitters is false"})

    def ranges(self) -> dict[str, tuple[float, float]]:
        return {f"by_order.{order}.represented_bits": (0, self.mental_bits) for order in (1, 2)}

    def score_names(self, recipe: Recipe) -> list[str]:
        names = findings.score_names(self.mental_bits, self.variables, has_circuit=recipe.training is None)
        return names if type(self).analyze is Social.analyze else []

    def bytes_to_examine(self, in_full: bool) -> int:
        return findings.bytes_needed(self.network, self.task, in_full)

    @property
    def variables(self) -> tuple[str, ...]:
        return ("m", "z") if self.dynamics == "rotated" else ("m",)

    @property
    def keeps_base_behaviour(self) -> bool:
        return self.partner in ("evolve", "own")

    def _check_fits(self, network: World) -> None:
        for name in (*SHARED_SIZES, "rule"):
            if (needed := getattr(network, name, "paper")) != getattr(self, name):
                raise InputError(f"task.{name} is {getattr(self, name)}, but the genome needs {needed}")

    def _fitted(self, specimen: Specimen) -> Genome:
        """The genome at this task's sizes, which may be roomier than its own."""
        if isinstance(own := specimen.network, Learner):
            raise InputError("init: this was trained by gradient; to train it further, resume its run")
        self._check_fits(own)
        return fitted(specimen.genome, own, self.network)

    def prepare(self, seed: int, init: Path | None) -> Context:
        with explained(key="task"):
            rule_of(self.network)
        if self.partner == "own" and init is None:
            raise InputError("task.partner=own takes the base behaviour of a genome; add init=FILE")
        if self.partner == "evolve" and init is not None:
            raise InputError(
                "init: task.partner=evolve starts from nothing; use task.partner=own to start from a genome"
            )
        if self.partner in ("evolve", "tandem"):
            check_feasible(self)
        ancestor = {} if init is None else self._fitted(genome_file.load(init))._asdict()
        if ancestor:
            check_transmitters(_ancestor(ancestor), self.network, init)
        if self.partner == "own":
            sources = np.concatenate([ancestor[end][ancestor["active"]] for end in ("input", "transmitter")])
            if not np.isin(sources, range(FIRST_MENTAL, self.network.first_environment)).any():
                raise InputError(f"task.partner=own: {init} reads no mental state, so there is nothing to learn")
        if self.keeps_base_behaviour or self.partner == "tandem":
            return ancestor
        return ancestor | {"partner": partner.worth_learning(partner.named(self.partner, seed, self))}

    def _begin(self, context: Context, champion: Genome | None) -> Context:
        if champion is not None:
            if penalty := float(penalty_of(self.base_network, champion)):
                raise InputError(
                    f"the best base behaviour of {self.base_attempts} attempts still has penalty {penalty:g}; raise "
                    "task.base_generations or task.base_attempts, or use task.partner=random"
                )
            context = context | widen(champion, self.base_network, self.network)._asdict()
        if self.keeps_base_behaviour:
            return context | {
                "partner": partner.worth_learning(scoring.behaviour(repeat(_ancestor(context), 1), self.network)[0])
            }
        return context

    def _deviations(self, genomes: Genome, table: Partner) -> Array:
        """In how many cells each genome has strayed from the base behaviour, if there is one to keep."""
        if not self.keeps_base_behaviour:
            return jnp.zeros(len(genomes.bias), jnp.int32)
        return (scoring.behaviour(genomes, self.network) != table[None]).sum((1, 2))

    def stages(self, recipe: Recipe, generations: int) -> list[Stage]:
        if recipe.training is None:
            return self._evolution(recipe, generations)
        if self.keeps_base_behaviour or self.partner == "tandem":
            raise InputError(f"task.partner={self.partner} needs a genome that evolves; try task.partner=random")
        return [training_stage(learner_of(self, recipe.training), self.task, recipe, self.lifetimes, generations)]

    def _evolution(self, recipe: Recipe, generations: int) -> list[Stage]:
        network, task, halving = self.network, self.task, recipe.cost_halving
        weigh, lifetimes = recipe.weigh(SCORES), self.lifetimes * recipe.repeats
        # No faithful genome may fall to the fitness of one that strays, whatever the weights.
        ranges = {"margin": (-1, 1), "shortfall": (0, network.actions * SHORTFALL_LIMIT**2)}
        ranges |= {name: (0, network.connections) for name in SCORES if "connections" in name}
        lowest = sum(min(w * end for end in ranges.get(name, (0, 1))) for name, w in recipe.fitness.items())

        def found(key: Array, context: Context) -> Genome:
            if "weight" in context:
                return _ancestor(context)
            return empty_genome(network) if recipe.blank_founders else random_genome(key, network)

        def score(genomes: Genome, episodes: Episodes, context: Context) -> Array:
            deviations = self._deviations(genomes, context["partner"])
            scores = scoring.score(genomes, episodes, network, deviations == 0)
            if halving:
                scores = scores._replace(connections=scores.connections / (1 + context["age"] / halving))
            return jnp.where(deviations == 0, weigh(scores), lowest - deviations)

        def adapt(context: Context, fitness: Array, age: Array) -> Context:
            return context | ({"age": age.astype(jnp.float32)} if halving else {})

        def sample(key: Array, context: Context, age: Array) -> Episodes:
            if not any(end % network.mental_states for _, _, end in heats(recipe.race, recipe.population, episodes)):
                return task.sample(key, context["partner"], lifetimes)
            # A heat that is no whole lifetime would otherwise always begin in the same mental states.
            order = jnp.argsort(Dice(jax.random.fold_in(key, episodes)).bits((episodes,)))
            return take(task.sample(key, context["partner"], lifetimes), order)

        episodes = lifetimes * network.mental_states
        population_bytes = recipe.population * (
            256 * (self.connections + network.computed) + 32 * episodes * task.length
        )
        episode_bytes = 32 * max(episodes, 4096) * task.length * self.environments * network.first_hidden
        snapshot_bytes = 1024 * network.mental_states * (task.length + 3 * self.mental_bits) * self.connections
        prediction = Stage(
            name="prediction",
            generations=generations,
            population=recipe.population,
            episodes=episodes,
            search=recipe.search(network, small_edits),
            found=found,
            sample=sample,
            score=score,
            measure=lambda key, elites, context: self._measure(key, elites, context["partner"]),
            race=recipe.race,
            adapt=adapt,
            begin=lambda context, champion: adapt(self._begin(context, champion), jnp.zeros(0), jnp.int32(0)),
            uses_all_cores=True,
            bytes_needed=population_bytes + episode_bytes + snapshot_bytes,
        )
        if self.partner == "evolve":
            return [base_stage(self.base_network, self.base_generations, self.base_attempts), prediction]
        if self.partner == "tandem":
            return [tandem.in_tandem(prediction, recipe, network, task, weigh, lowest)]
        return [prediction]

    @remembered("self")
    def _measure(self, key: Array, elites: Genome, table: Partner) -> dict[str, Array]:
        episode_key, measure_key = jax.random.split(key)
        scores = scoring.evaluate(episode_key, elites, table, self.network, self.task, self.lifetimes)
        found = representationality(measure_key, take(elites, slice(1)), table, self.network, self.task)
        return {
            "performance": scores.performance.mean(),
            "accuracy": scores.accuracy.mean(),
            "representationality": found.representationality[0],
            "connections": scores.connections.mean(),
            "live_connections": scores.live_connections.mean(),
        }

    @remembered("self")
    def _best(self, key: Array, candidates: Genome, table: Partner) -> Array:
        lifetimes = max(1, EPISODES_TO_CHOOSE_A_CHAMPION // len(table))
        scores = scoring.evaluate(key, candidates, table, self.network, self.task, lifetimes)
        return (scores.performance - self._deviations(candidates, table)).argmax()

    def champion(self, key: Array, candidates: Any, context: Context) -> Document:
        if isinstance(candidates, dict):
            parameters = take(jax.device_get(candidates), 0)
            return genome_file.to_document(Specimen(owner_of(parameters, self), parameters, context["partner"]))
        if self.partner == "tandem":
            chosen, table = tandem.best(key, candidates, EPISODES_TO_CHOOSE_A_CHAMPION, self.network, self.task)
            return genome_file.to_document(Specimen(self.network, take(candidates, int(chosen)), table))
        best = take(
            jax.device_get(candidates),
            0 if count(candidates) == 1 else int(self._best(key, candidates, context["partner"])),
        )
        return genome_file.to_document(Specimen(self.network, best, context["partner"]))

    @classmethod
    def settings_of(cls, document: Document) -> dict[str, Any]:
        network = genome_file.from_document(document).network
        return network.model_dump(exclude={"learns", "transmitters", "units"}) | {"partner": "file"}

    def _specimen(self, key: Array, document: Document) -> Specimen:
        stored = genome_file.from_document(document)
        self._check_fits(stored.network)
        network, genome, table = stored
        if not isinstance(network, Learner):
            network, genome = self.network, self._fitted(stored)
        if self.partner == "own" and isinstance(network, Learner):
            raise InputError("task.partner=own: a network that was trained by gradient has no base behaviour")
        if self.partner == "own":
            table = scoring.behaviour(repeat(genome, 1), self.network)[0]
        elif self.partner in ("evolve", "tandem"):
            raise InputError("task.partner: only evorep run can evolve a partner")
        elif self.partner != "file":
            table = partner.named(self.partner, int(jax.random.key_data(key)[-1]), self)
        return Specimen(network, genome, table)

    def evaluate(self, key: Array, document: Document) -> Findings:
        return findings.evaluate(key, self._specimen(key, document), self.task)

    def analyze(self, key: Array, document: Document) -> Findings:
        return findings.analyze(key, self._specimen(key, document), self.task, self.variables)

    def traits(self, key: Array, document: Document) -> dict[str, float]:
        return findings.traits(key, self._specimen(key, document), self.task)


def _ancestor(context: Context) -> Genome:
    return Genome(*(context[name] for name in Genome._fields))
