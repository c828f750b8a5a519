"""A social analysis in words."""

from typing import Any

from evorep.social.analysis.tables import ORDERS

MEANINGS = {
    "Performance": "The share of right predictions, on the steps where an ideal observer could be sure, so that one "
    "scores 1. The controls are the baselines: a non-learner gives 0.25 to 0.3 with four actions.",
    "Representationality": "The paper's measure: how often copying the weights that tell a bit into another network "
    "makes it predict as if that bit had flipped. Its controls copy as many random weights, or nothing. Both are near "
    "0 unless the network ignores the bit.",
    "Interchange": "The same for a step along one direction of the state, so it also sees a bit that is spread over "
    "many weights. An untouched network gives 0, and the control is a step in a random direction.",
}


def scored(values: dict[str, Any], order: int, episodes: int) -> str:
    if values["performance"] is None:
        return f"No predictable step of the {ORDERS[str(order)]} order task needs any learning."
    levels = {name: values["baselines"][name]["performance"] for name in ("non_learner", "repeat_last")}
    return (
        f"On the {ORDERS[str(order)]} order task this network gets {values['performance']:.1%} of the predictable "
        f"steps right over {episodes:,} fresh episodes, where a non-learner gets {levels['non_learner']:.1%} and "
        f"repeating the last action {levels['repeat_last']:.1%}."
    )


def represented(values: dict[str, Any]) -> str:
    first, controls = values["by_order"]["1"], values["interchange_controls"]
    return (
        "It represents {} of the partner's {} bits by correspondence sets: on the first order task its "
        "representationality is {:.2f} (96% interval {:.2f} to {:.2f}; random sets give {:.2f}), and its interchange "
        "{:.2f} (a random direction gives {:.2f})."
    ).format(
        *(first["represented_bits"], len(values["interchange_by_bit"]), first["representationality"]),
        *(*first["representationality_interval"], first["random_sets"]),
        *(values["interchange"], controls["random_direction"]),
    )
