"""A maze analysis in words."""

from typing import Any

from evorep.model import listed
from evorep.reports.inference import mean_interval

MEANINGS = {
    "Success": "The share of held-out mazes in which the agent reaches the goal by the best way: with nothing blocked, "
    "with the short route blocked, and with the medium one blocked too. The controls are policies with no map, some of "
    "which master two conditions. Solved means 95% in all three.",
    "Map match": "How well a grid's learned connections tell open passages from walls: 1 is a perfect map, and 0.5 "
    "none. The control holds them against another maze, which gives a little over 0.5.",
    "Transplanted map": "How often a network that is given another's map takes that one's route. The control gives it "
    "all of the other's state but the map, and is 0 if the map alone steers.",
}
_WHERE = {"open": "with nothing blocked", "short_blocked": "with the short route blocked", "both_blocked": "with both"}


def scored(values: dict[str, Any], mazes: int, is_drawn: bool) -> str:
    shares = listed([f"{share:.1%} {_WHERE[name]}" for name, share in values["success"].items()])
    verdict = f"This network {'solves' if values['solved'] else 'does not solve'}"
    if is_drawn:
        return f"{verdict} the drawn maze: of {mazes} tries it takes the best way in {shares}."
    wins = round(min(values["success"].values()) * mazes)
    low, high = mean_interval([1] * wins + [0] * (mazes - wins), 0, 1)
    interval = f"95% interval of the lowest: {low:.1%} to {high:.1%}"
    return f"{verdict} the mazes: of {mazes:,} held-out ones it takes the best way in {shares} ({interval})."


def mapped(values: dict[str, Any]) -> str:
    if not values["map_match_by_grid"]:
        return "It has no world-sized grid with local connections, which a map would need."
    hosts, follows = values["transplant"]["hosts"], values["transplant"]["with_the_map"]["donors"]
    moved = f", and {follows:.0%} of {hosts} hosts that are given another's map follow it" if hosts else ""
    return "Its map match is {map_match:.2f}, against {map_match_control:.2f} for another maze{}.".format(
        moved, **values
    )
