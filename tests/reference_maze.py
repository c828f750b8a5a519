"""The maze model in plain loops, straight from its description. It shares no code with evorep.

The functions take arrays and use nothing that numba cannot compile, so the benchmark times them too.
"""

import numpy as np

F = np.float32
DY, DX = (-1, 0, 1, 0), (0, 1, 0, -1)
NAMES = ("wall", "start", "goal", "phase", "bias", "noise")
KINDS = ("activatory", "modulatory", "reflexive", "local")
FACTORS = ("activation_pre", "activation_post", "modulation_pre", "modulation_post")


def unpack(document):
    """A genome file as grid widths, (kind, from, to, rule) and (weight, rate, first efficacy)."""
    names = [*NAMES, *(grid["name"] for grid in document["grids"]), "explore", "exploit"]
    widths = [3, 1, 1, 1, 1, 1, *(grid["size"] for grid in document["grids"]), 3, 3]
    wiring, genes = [], []
    for connection in document["connections"]:
        rule = connection["plasticity"] or {"factors": [], "rate": 0, "initial": 1}
        ends = (names.index(connection["from"]), names.index(connection["to"]))
        wiring.append((KINDS.index(connection["kind"]), *ends, sum(1 << FACTORS.index(x) for x in rule["factors"])))
        genes.append((connection["weight"], rule["rate"], rule["initial"]))
    return np.array(widths), np.array(wiring, int).reshape(-1, 4), np.array(genes, F).reshape(-1, 3)


def is_open(cells, y, x):
    return 0 <= y < len(cells) and 0 <= x < len(cells) and cells[y, x]


def distances(cells, source):
    found = np.full(cells.shape, 9999)
    found[source] = 0
    frontier = [source]
    for y, x in frontier:
        for way in range(4):
            if is_open(cells, y + DY[way], x + DX[way]) and found[y + DY[way], x + DX[way]] == 9999:
                found[y + DY[way], x + DX[way]] = found[y, x] + 1
                frontier.append((y + DY[way], x + DX[way]))
    return found


def synapses(kind, pre_width, post_width, y, x):
    """The live ones, as (pre y, pre x, post y, post x, efficacy's plane, y and x)."""
    small, large = min(pre_width, post_width), max(pre_width, post_width)
    live = []
    if kind == 3:
        for i in range(large):
            for j in range(large):
                for way in range(4):
                    if 0 <= i + DY[way] < large and 0 <= j + DX[way] < large:
                        live.append((i + DY[way], j + DX[way], i, j, way, i, j))
    elif small == large or large == 3:
        for i in range(large):
            for j in range(large):
                live.append((i % pre_width, j % pre_width, i % post_width, j % post_width, 0, i, j))
    else:
        for i in range(small):
            for j in range(small):
                v, u = y + i - small // 2, x + j - small // 2
                if 0 <= v < large and 0 <= u < large:
                    live.append((i, j, v, u, 0, v, u) if pre_width == small else (v, u, i, j, 0, v, u))
    return live


def update(widths, wiring, genes, a, m, g, y, x, sub_steps):
    for grid in range(6, len(widths)):
        incoming = [c for c in range(len(wiring)) if wiring[c, 2] == grid]
        live = [synapses(wiring[c, 0], widths[wiring[c, 1]], widths[grid], y, x) for c in incoming]
        m[grid] = 0
        for index, c in enumerate(incoming):
            if wiring[c, 0] == 1:
                for i, j, v, u, way, p, q in live[index]:
                    m[grid, v, u] += genes[c, 0] * g[c, way, p, q] * a[wiring[c, 1], i, j]
        drive = np.zeros_like(m[grid])
        for index, c in enumerate(incoming):
            source, rule = wiring[c, 1], wiring[c, 3]
            for i, j, v, u, way, p, q in live[index]:
                if rule:
                    change = genes[c, 1]
                    for bit, value in enumerate((a[source, i, j], a[grid, v, u], m[source, i, j], m[grid, v, u])):
                        if rule >> bit & 1:
                            change *= value
                    g[c, way, p, q] = min(max(g[c, way, p, q] + change, F(0)), F(1))
                if wiring[c, 0] == 0:
                    drive[v, u] += genes[c, 0] * g[c, way, p, q] * a[source, i, j]
        within = [index for index, c in enumerate(incoming) if wiring[c, 0] >= 2]
        for _ in range(sub_steps if within else 1):
            total = drive.copy()
            for index in within:
                c = incoming[index]
                weight = genes[c, 0] / F(4) if wiring[c, 0] == 3 else genes[c, 0]
                for i, j, v, u, way, p, q in live[index]:
                    total[v, u] += weight * g[c, way, p, q] * a[grid, i, j]
            a[grid] = np.minimum(np.maximum(total, F(-1)), F(1))


def episode(
    widths, wiring, genes, cells, start, goal, site, approach, noise, exploration, sub_steps, forced, own=False
):
    """Success, progress, coverage, the path and each step's outputs.

    Cells are (y, x); the site is (-1, -1) in an open maze. `forced` is a move for each step, or -1 for the network's.
    With its `own` coordinates, the network's wide grids are twice as wide less one, and its idle output moves (v, u).
    """
    world = len(cells)
    side, v, u = 2 * world - 1 if own else world, world - 1, world - 1
    widths = np.where(widths == world, side, widths)
    a, m = np.zeros((len(widths), side, side), F), np.zeros((len(widths), side, side), F)
    g = np.ones((len(wiring), 4, side, side), F)
    for c in range(len(wiring)):
        g[c] = genes[c, 2]
    blocked = cells.copy()
    if site[0] >= 0:
        blocked[site] = False
    to_goal = distances(blocked, goal)
    before = distances(blocked, approach) + to_goal[approach] if site[0] >= 0 else to_goal
    budget, nearest, has_arrived = distances(cells, goal)[start], before[start], False
    visited, outputs, (y, x) = np.zeros(cells.shape), np.zeros((len(noise), 4), F), start
    path = []
    visited[start] = 1
    for time in range(len(noise)):
        exploits = time >= exploration
        if time == exploration:
            (y, x), v, u = start, world - 1, world - 1
        path.append(y * world + x)
        now = blocked if exploits else cells
        for way in range(4):
            a[0, 1 + DY[way], 1 + DX[way]] = not is_open(now, y + DY[way], x + DX[way])
        a[1:6, 0, 0] = np.array([F((y, x) == start), F((y, x) == goal), F(exploits), F(1), noise[time]])
        update(widths, wiring, genes, a, m, g, v if own else y, u if own else x, sub_steps)
        idle = np.array([a[len(widths) - 1 - exploits, 1 + DY[k], 1 + DX[k]] for k in range(4)])
        if idle.max() > idle.min():
            v, u = min(max(v + DY[idle.argmax()], 0), side - 1), min(max(u + DX[idle.argmax()], 0), side - 1)
        output = a[len(widths) - 2 + exploits]
        outputs[time] = np.array([output[1 + DY[k], 1 + DX[k]] for k in range(4)])
        way = np.argmax(outputs[time]) if forced[time] < 0 else forced[time]
        if is_open(now, y + DY[way], x + DX[way]):
            y, x = y + DY[way], x + DX[way]
        if not exploits:
            visited[y, x] = 1
            continue
        budget -= 1
        if (y, x) == approach and not has_arrived:
            budget, has_arrived = to_goal[y, x], True
        nearest = min(nearest, to_goal[y, x] if has_arrived else before[y, x])
        if (y, x) == goal or budget == 0:
            break
    return F((y, x) == goal), 1 - nearest / before[start], visited.sum() / cells.sum(), path, outputs[: len(path)]
